package main

// The adapter protocol. Nothing in this file depends on the client.

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime/debug"
	"strings"
)

const (
	// A consumer drops records below its position, which is never under 0.
	startPosition = 0
	noTimestamp   = -1
)

// A consumer returns the records in data and the position of its next fetch.
type consumer func(data []byte) ([]record, int64, error)

// Magics and codecs are left out, which declares all of them.
type greeting struct {
	Protocol          int    `json:"protocol"`
	Name              string `json:"name"`
	ChecksCRC         bool   `json:"checks_crc"`
	ControlRecords    string `json:"control_records"`
	ReportsNextOffset bool   `json:"reports_next_offset"`
}

type request struct {
	ID   uint64 `json:"id"`
	Data []byte `json:"data"`
}

// A nil slice is written as null, and an empty one as "".
type record struct {
	Offset    int64    `json:"offset,string"`
	Timestamp int64    `json:"timestamp,string"`
	Key       []byte   `json:"key"`
	Value     []byte   `json:"value"`
	Headers   []header `json:"headers"`
}

type header [2][]byte

type refusal struct {
	Class   string `json:"class"`
	Message string `json:"message"`
}

type verdict struct {
	ID         uint64   `json:"id"`
	Records    []record `json:"records"`
	NextOffset *int64   `json:"next_offset,string"`
	Error      *refusal `json:"error"`
}

type crash struct {
	ID    uint64 `json:"id"`
	Crash string `json:"crash"`
}

func serve(hello greeting, consume consumer) {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	err := out.Encode(hello)
	for err == nil {
		var next request
		if err = in.Decode(&next); err == nil {
			err = out.Encode(answer(next, consume))
		}
	}
	if !errors.Is(err, io.EOF) {
		log.Fatal(err)
	}
}

func answer(asked request, consume consumer) (reply any) {
	defer func() {
		if cause := recover(); cause != nil {
			reply = crash{asked.ID, fmt.Sprint(cause)}
		}
	}()
	result := verdict{ID: asked.ID, Records: []record{}}
	records, position, err := consume(asked.Data)
	if err != nil {
		result.Error = &refusal{fmt.Sprintf("%T", err), err.Error()}
		return result
	}
	result.Records = append(result.Records, records...)
	if position != startPosition {
		result.NextOffset = &position
	}
	return result
}

func moduleVersion(path string) string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == path {
				return strings.TrimPrefix(module.Version, "v")
			}
		}
	}
	return "unknown"
}
