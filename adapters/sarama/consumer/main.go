// sarama's Consumer as a consumer program.
package main

import (
	"time"

	"github.com/IBM/sarama"
)

func main() {
	serve(map[string]any{"name": nameOf("sarama")}, consume)
}

// Each request gets a new client, as one decoding error reaches every partition of a connection.
func consume(req request) ([]record, error) {
	config := sarama.NewConfig()
	config.Consumer.Return.Errors = true
	// Without a buffer, an error cannot be overtaken by the records after it.
	config.ChannelBufferSize = 0
	config.Consumer.MaxProcessingTime = time.Minute
	config.Consumer.Retry.Backoff = time.Millisecond
	if req.Isolation == "read_committed" {
		config.Consumer.IsolationLevel = sarama.ReadCommitted
	}
	consumer, err := sarama.NewConsumer([]string{req.Bootstrap}, config)
	if err != nil {
		return nil, err
	}
	var streams []sarama.PartitionConsumer
	defer func() { go closeAll(consumer, streams) }()
	results := make(chan result, len(req.Partitions))
	for _, one := range req.Partitions {
		stream, err := consumer.ConsumePartition(req.Topic, one.Partition, one.Offset)
		if err != nil {
			return nil, err
		}
		streams = append(streams, stream)
		go read(stream, results)
	}
	var records []record
	for range streams {
		one := <-results
		if one.err != nil {
			return nil, one.err
		}
		records = append(records, one.records...)
	}
	return records, nil
}

type result struct {
	records []record
	err     error
}

// read sends one result, and then drains the stream until it is closed.
func read(stream sarama.PartitionConsumer, results chan<- result) {
	results <- readToEnd(stream)
	go func() {
		for range stream.Errors() {
		}
	}()
	for range stream.Messages() {
	}
}

func readToEnd(stream sarama.PartitionConsumer) result {
	var records []record
	for {
		select {
		case failure := <-stream.Errors():
			if failure == nil {
				return result{err: sarama.ErrClosedClient}
			}
			return result{err: failure.Err}
		case got := <-stream.Messages():
			if got == nil {
				return result{err: sarama.ErrClosedClient}
			}
			if string(got.Key) == endKey {
				return result{records: records}
			}
			var headers [][2][]byte
			for _, header := range got.Headers {
				headers = append(headers, [2][]byte{append([]byte{}, header.Key...), header.Value})
			}
			records = append(records, newRecord(got.Partition, got.Offset, got.Timestamp, got.Key, got.Value, headers))
		}
	}
}

func closeAll(consumer sarama.Consumer, streams []sarama.PartitionConsumer) {
	for _, stream := range streams {
		_ = stream.Close()
	}
	_ = consumer.Close()
}
