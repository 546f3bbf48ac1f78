// sarama's SyncProducer as a producer program.
package main

import (
	"errors"
	"time"

	"github.com/IBM/sarama"
)

var producers = map[settings]sarama.SyncProducer{}

func main() {
	serve("sarama", true, produce)
}

func connect(with settings) (sarama.SyncProducer, error) {
	config := sarama.NewConfig()
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent = with.Idempotent
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.Return.Successes = true
	config.Producer.Retry.Backoff = time.Millisecond
	if err := config.Producer.Compression.UnmarshalText([]byte(with.Codec)); err != nil {
		return nil, err
	}
	return sarama.NewSyncProducer([]string{with.Bootstrap}, config)
}

func produce(req request) (err error) {
	if producers[req.settings] == nil {
		if producers[req.settings], err = connect(req.settings); err != nil {
			return err
		}
	}
	var messages []*sarama.ProducerMessage
	for _, one := range req.Records {
		message := &sarama.ProducerMessage{
			Topic:     req.Topic,
			Partition: req.Partition,
			Timestamp: time.UnixMilli(one.Timestamp),
			Key:       sarama.ByteEncoder(one.Key),
			Value:     sarama.ByteEncoder(one.Value),
		}
		for _, header := range one.Headers {
			message.Headers = append(message.Headers, sarama.RecordHeader{Key: header[0], Value: header[1]})
		}
		messages = append(messages, message)
	}
	err = producers[req.settings].SendMessages(messages)
	if each, ok := errors.AsType[sarama.ProducerErrors](err); ok {
		return each[0].Err
	}
	return err
}
