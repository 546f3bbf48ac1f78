// kafka-go's Writer as a producer program. It has no idempotence.
package main

import (
	"context"
	"time"

	"github.com/segmentio/kafka-go"
)

func main() {
	serve("kafka-go", false, produce)
}

func produce(req request) error {
	writer := &kafka.Writer{
		Addr:            kafka.TCP(req.Bootstrap),
		Topic:           req.Topic,
		Balancer:        kafka.BalancerFunc(func(kafka.Message, ...int) int { return int(req.Partition) }),
		RequiredAcks:    kafka.RequireAll,
		BatchSize:       min(len(req.Records), 10_000),
		BatchTimeout:    10 * time.Millisecond,
		WriteBackoffMin: time.Millisecond,
	}
	defer writer.Close()
	if err := writer.Compression.UnmarshalText([]byte(req.Codec)); err != nil {
		return err
	}
	var messages []kafka.Message
	for _, one := range req.Records {
		message := kafka.Message{Time: time.UnixMilli(one.Timestamp), Key: one.Key, Value: one.Value}
		for _, header := range one.Headers {
			message.Headers = append(message.Headers, kafka.Header{Key: string(header[0]), Value: header[1]})
		}
		messages = append(messages, message)
	}
	return writer.WriteMessages(context.Background(), messages...)
}
