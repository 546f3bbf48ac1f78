// kafka-go's Reader as a consumer program. A Reader takes one partition.
package main

import (
	"context"
	"time"

	"github.com/segmentio/kafka-go"
)

func main() {
	// A Reader reads past each CRC without checking it.
	serve(map[string]any{"name": nameOf("kafka-go"), "checks_crc": false}, consume)
}

func consume(req request) ([]record, error) {
	var records []record
	for _, one := range req.Partitions {
		more, err := read(req, one)
		if err != nil {
			return nil, err
		}
		records = append(records, more...)
	}
	return records, nil
}

func read(req request, from assignment) ([]record, error) {
	config := kafka.ReaderConfig{
		Brokers:               []string{req.Bootstrap},
		Topic:                 req.Topic,
		Partition:             int(from.Partition),
		OffsetOutOfRangeError: true,
		ReadBackoffMin:        time.Millisecond,
		ReadBackoffMax:        time.Millisecond,
	}
	if req.Isolation == "read_committed" {
		config.IsolationLevel = kafka.ReadCommitted
	}
	reader := kafka.NewReader(config)
	defer func() { go reader.Close() }()
	if err := reader.SetOffset(from.Offset); err != nil {
		return nil, err
	}
	var records []record
	for {
		got, err := reader.ReadMessage(context.Background())
		if err != nil || string(got.Key) == endKey {
			return records, err
		}
		var headers [][2][]byte
		for _, header := range got.Headers {
			headers = append(headers, [2][]byte{[]byte(header.Key), header.Value})
		}
		records = append(records, newRecord(int32(got.Partition), got.Offset, got.Time, got.Key, got.Value, headers))
	}
}
