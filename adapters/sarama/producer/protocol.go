package main

// The protocol of a producer program. Nothing in this file depends on the client.

import (
	"encoding/json"
	"os"
	"path"
	"runtime/debug"
)

// A program keeps one client for each of these.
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

func serve(client string, idempotent bool, produce func(request) error) {
	line := map[string]any{"protocol": 1, "name": client, "role": "producer", "idempotent": idempotent}
	build, _ := debug.ReadBuildInfo()
	for _, module := range build.Deps {
		if path.Base(module.Path) == client {
			line["name"] = client + " " + module.Version
		}
	}
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for req := (request{}); out.Encode(line) == nil && in.Decode(&req) == nil; req = (request{}) {
		line = map[string]any{"id": req.ID}
		if err := produce(req); err != nil {
			line["error"] = map[string]string{"message": err.Error()}
		}
	}
}
