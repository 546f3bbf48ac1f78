package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
)

const (
	topic        = "t"
	fetchVersion = 2 // The simplest response that Conn knows. Records decode alike in all.
)

// consumeAsReader drives a Conn as Reader's read loop does. The decoder is
// private to Conn, so the records arrive as a fetch response held in memory.
func consumeAsReader(data []byte) ([]record, int64, error) {
	responses := slices.Concat(apiVersionsResponse(), fetchResponse(data))
	conn := kafka.NewConn(cannedConn{responses: bytes.NewReader(responses)}, topic, 0)
	if _, err := conn.Seek(startPosition, kafka.SeekAbsolute|kafka.SeekDontCheck); err != nil {
		return nil, startPosition, err
	}
	batch := conn.ReadBatch(1, 1<<20)
	var records []record
	for {
		message, err := batch.ReadMessage()
		if err != nil {
			break // Close returns the error, unless it is the end of the batch.
		}
		records = append(records, newRecord(message.Offset, message.Time, message.Key, message.Value, message.Headers))
	}
	err := batch.Close()
	if errors.Is(err, kafka.RequestTimedOut) {
		err = nil // Reader takes this for an empty fetch.
	}
	position, _ := conn.Offset()
	return records, position, err
}

func apiVersionsResponse() []byte {
	return sized(bigEndian(
		int32(1), int16(0), // correlation id, error code
		int32(1), int16(protocol.Fetch), int16(fetchVersion), int16(fetchVersion), // one API and its versions
	))
}

func fetchResponse(data []byte) []byte {
	highWatermark := int64(math.MaxInt64)
	if len(data) == 0 {
		// A broker sends nothing only to a consumer that has caught up.
		highWatermark = startPosition
	}
	return sized(bigEndian(
		int32(2), int32(0), // correlation id, throttle time
		int32(1), int16(len(topic)), []byte(topic), // one topic
		int32(1), int32(0), int16(0), // one partition, its number and error code
		highWatermark, sized(data),
	))
}

func bigEndian(fields ...any) []byte {
	var encoded bytes.Buffer
	for _, field := range fields {
		if err := binary.Write(&encoded, binary.BigEndian, field); err != nil {
			panic(err)
		}
	}
	return encoded.Bytes()
}

// cannedConn ignores requests and plays back responses.
type cannedConn struct {
	responses io.Reader
}

func (c cannedConn) Read(into []byte) (int, error)  { return c.responses.Read(into) }
func (cannedConn) Write(sent []byte) (int, error)   { return len(sent), nil }
func (cannedConn) Close() error                     { return nil }
func (cannedConn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (cannedConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (cannedConn) SetDeadline(time.Time) error      { return nil }
func (cannedConn) SetReadDeadline(time.Time) error  { return nil }
func (cannedConn) SetWriteDeadline(time.Time) error { return nil }
