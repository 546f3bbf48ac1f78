package main

// The protocol of a consumer program. Nothing in this file depends on the client.

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"runtime/debug"
	"time"
)

const endKey = "batchfuzz-end"

type assignment struct {
	Partition int32
	Offset    int64 `json:",string"`
}

type request struct {
	ID                          uint64
	Bootstrap, Topic, Isolation string
	Partitions                  []assignment
}

type record map[string]any

// A nil slice of bytes is written as null, and any other as base64.
func newRecord(partition int32, offset int64, when time.Time, key, value []byte, headers [][2][]byte) record {
	millis := int64(-1)
	if !when.IsZero() {
		millis = when.UnixMilli()
	}
	return record{
		"partition": partition,
		"offset":    fmt.Sprint(offset),
		"timestamp": fmt.Sprint(millis),
		"key":       key,
		"value":     value,
		"headers":   append([][2][]byte{}, headers...),
	}
}

// nameOf gives the module whose path ends in client, with its version.
func nameOf(client string) string {
	build, _ := debug.ReadBuildInfo()
	for _, module := range build.Deps {
		if path.Base(module.Path) == client {
			return client + " " + module.Version
		}
	}
	return client
}

func serve(greeting map[string]any, consume func(request) ([]record, error)) {
	greeting["protocol"], greeting["role"] = 1, "consumer"
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for line := greeting; out.Encode(line) == nil; {
		var req request
		if in.Decode(&req) != nil {
			return
		}
		records, err := consume(req)
		line = map[string]any{"id": req.ID, "records": append([]record{}, records...)}
		if err != nil {
			line["error"] = map[string]string{"message": err.Error()}
		}
	}
}
