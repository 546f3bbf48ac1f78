// A consumer program for batchfuzz, on franz-go. Put your own client in consume.
//
//	go mod init consumer && go mod tidy && go build
//	batchfuzz conform -- ./consumer
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/twmb/franz-go/pkg/kgo"
)

const module = "github.com/twmb/franz-go"

type request struct {
	ID                          uint64
	Bootstrap, Topic, Isolation string
	Partitions                  []struct {
		Partition int32
		Offset    int64 `json:",string"`
	}
}

// A nil slice of bytes is written as null, and any other as base64.
type record struct {
	Partition int32       `json:"partition"`
	Offset    int64       `json:"offset,string"`
	Timestamp int64       `json:"timestamp,string"`
	Key       []byte      `json:"key"`
	Value     []byte      `json:"value"`
	Headers   [][2][]byte `json:"headers,omitempty"`
}

// consume returns the records of each partition, up to the one whose key is batchfuzz-end.
func consume(req request) ([]record, error) {
	starts, unfinished := map[int32]kgo.Offset{}, map[int32]bool{}
	for _, one := range req.Partitions {
		starts[one.Partition], unfinished[one.Partition] = kgo.NewOffset().At(one.Offset), true
	}
	isolation := kgo.ReadUncommitted()
	if req.Isolation == "read_committed" {
		isolation = kgo.ReadCommitted()
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(req.Bootstrap),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{req.Topic: starts}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchIsolationLevel(isolation),
	)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	records := []record{}
	for len(unfinished) > 0 {
		fetches := client.PollFetches(context.Background())
		if failed := fetches.Errors(); len(failed) > 0 {
			return nil, failed[0].Err
		}
		for _, got := range fetches.Records() {
			if string(got.Key) == "batchfuzz-end" {
				delete(unfinished, got.Partition)
				continue
			}
			one := record{got.Partition, got.Offset, -1, got.Key, got.Value, nil}
			if !got.Timestamp.IsZero() {
				one.Timestamp = got.Timestamp.UnixMilli()
			}
			for _, header := range got.Headers {
				one.Headers = append(one.Headers, [2][]byte{[]byte(header.Key), header.Value})
			}
			records = append(records, one)
		}
	}
	return records, nil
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
	line := map[string]any{"protocol": 1, "name": name, "role": "consumer"}
	for req := (request{}); out.Encode(line) == nil && in.Decode(&req) == nil; req = (request{}) {
		if records, err := consume(req); err == nil {
			line = map[string]any{"id": req.ID, "records": records}
		} else {
			failure := map[string]string{"class": fmt.Sprintf("%T", err), "message": err.Error()}
			line = map[string]any{"id": req.ID, "error": failure}
		}
	}
}
