// A producer program for batchfuzz, on franz-go. Put your own client in produce.
//
//	go mod init producer && go mod tidy && go build
//	batchfuzz conform -- ./producer
package main

import (
	"context"
	"encoding/json"
	"os"
	"runtime/debug"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const module = "github.com/twmb/franz-go"

type settings struct {
	Bootstrap, Codec string
	Idempotent       bool
}

// Null is read as a nil slice of bytes, and any other text as base64.
type request struct {
	settings
	ID        uint64
	Topic     string
	Partition int32
	Records   []struct {
		Timestamp  int64 `json:",string"`
		Key, Value []byte
		Headers    [][2][]byte
	}
}

var clients = map[settings]*kgo.Client{}

func connect(with settings) (*kgo.Client, error) {
	codecs := map[string]kgo.CompressionCodec{
		"none":   kgo.NoCompression(),
		"gzip":   kgo.GzipCompression(),
		"snappy": kgo.SnappyCompression(),
		"lz4":    kgo.Lz4Compression(),
		"zstd":   kgo.ZstdCompression(),
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(with.Bootstrap),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(codecs[with.Codec]),
		// Shorter waits only make the run quicker.
		kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return time.Millisecond }),
	}
	if !with.Idempotent {
		options = append(options, kgo.DisableIdempotentWrite())
	}
	return kgo.NewClient(options...)
}

// produce returns once every record is acknowledged.
func produce(req request) (err error) {
	if clients[req.settings] == nil {
		if clients[req.settings], err = connect(req.settings); err != nil {
			return err
		}
	}
	var records []*kgo.Record
	for _, one := range req.Records {
		record := kgo.KeySliceRecord(one.Key, one.Value)
		record.Topic, record.Partition = req.Topic, req.Partition
		record.Timestamp = time.UnixMilli(one.Timestamp)
		for _, header := range one.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: string(header[0]), Value: header[1]})
		}
		records = append(records, record)
	}
	return clients[req.settings].ProduceSync(context.Background(), records...).FirstErr()
}

func main() {
	name := "franz-go"
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range build.Deps {
			if dependency.Path == module {
				name += " " + dependency.Version
			}
		}
	}
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	line := map[string]any{"protocol": 1, "name": name, "role": "producer"}
	for req := (request{}); out.Encode(line) == nil && in.Decode(&req) == nil; req = (request{}) {
		line = map[string]any{"id": req.ID}
		if err := produce(req); err != nil {
			line["error"] = map[string]string{"message": err.Error()}
		}
	}
}
