package main

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/segmentio/kafka-go/protocol"
)

// consumeAsFetch reads the record set that Client.Fetch hands to its caller,
// who is left to work out the next position.
func consumeAsFetch(data []byte) ([]record, int64, error) {
	var set protocol.RecordSet
	// Connections are buffered, and the decoder takes another path for other readers.
	if _, err := set.ReadFrom(bufio.NewReader(bytes.NewReader(sized(data)))); err != nil {
		return nil, startPosition, err
	}
	var records []record
	for set.Records != nil {
		fetched, err := set.Records.ReadRecord()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, startPosition, err
		}
		key, keyErr := readAndRelease(fetched.Key)
		value, valueErr := readAndRelease(fetched.Value)
		if err := errors.Join(keyErr, valueErr); err != nil {
			return nil, startPosition, err
		}
		records = append(records, newRecord(fetched.Offset, fetched.Time, key, value, fetched.Headers))
	}
	return records, startPosition, nil
}

func readAndRelease(field protocol.Bytes) ([]byte, error) {
	if field == nil {
		return nil, nil
	}
	defer field.Close()
	return protocol.ReadAll(field)
}
