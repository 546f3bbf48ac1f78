// franz-go behind the batchfuzz adapter protocol.
//
// Runs kgo.ProcessFetchPartition, through which kgo.Client reads every fetched
// partition, with the client's defaults.
package main

import (
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var decompressor = kgo.DefaultDecompressor()

func main() {
	serve(greeting{
		Protocol:          1,
		Name:              "franz-go " + moduleVersion("github.com/twmb/franz-go"),
		ChecksCRC:         true,
		ControlRecords:    "hidden",
		ReportsNextOffset: true,
	}, consume)
}

func consume(data []byte) ([]record, int64, error) {
	partition, position := kgo.ProcessFetchPartition(
		kgo.ProcessFetchPartitionOpts{Offset: startPosition, IsolationLevel: kgo.ReadUncommitted()},
		&kmsg.FetchResponseTopicPartition{RecordBatches: data},
		decompressor,
		nil,
	)
	var records []record
	for _, fetched := range partition.Records {
		records = append(records, convert(fetched))
	}
	return records, position, partition.Err
}

func convert(fetched *kgo.Record) record {
	timestamp := fetched.Timestamp.UnixMilli()
	if fetched.Timestamp.IsZero() {
		timestamp = noTimestamp
	}
	headers := []header{}
	for _, h := range fetched.Headers {
		headers = append(headers, header{[]byte(h.Key), h.Value})
	}
	return record{fetched.Offset, timestamp, fetched.Key, fetched.Value, headers}
}
