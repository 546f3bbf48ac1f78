// segmentio/kafka-go behind the batchfuzz adapter protocol.
//
// The library has two unrelated decoders: that of kafka.Reader (reader.go),
// and that of kafka.Client.Fetch (fetch.go), which -fetch selects.
package main

import (
	"encoding/binary"
	"flag"
	"time"

	"github.com/segmentio/kafka-go"
)

func main() {
	useFetch := flag.Bool("fetch", false, "decode as Client.Fetch does, not as Reader does")
	flag.Parse()
	name := "kafka-go " + moduleVersion("github.com/segmentio/kafka-go")
	if *useFetch {
		serve(greeting{
			Protocol:       1,
			Name:           name + " (Client.Fetch)",
			ChecksCRC:      true,
			ControlRecords: "hidden",
		}, consumeAsFetch)
		return
	}
	serve(greeting{
		Protocol:  1,
		Name:      name + " (Reader)",
		ChecksCRC: false,
		// A Message has no control flag, so hiding is the only right answer open to it.
		ControlRecords:    "hidden",
		ReportsNextOffset: true,
	}, consumeAsReader)
}

func newRecord(offset int64, at time.Time, key, value []byte, fetched []kafka.Header) record {
	timestamp := at.UnixMilli()
	if at.IsZero() {
		timestamp = noTimestamp
	}
	headers := []header{}
	for _, h := range fetched {
		headers = append(headers, header{[]byte(h.Key), h.Value})
	}
	return record{offset, timestamp, key, value, headers}
}

func sized(data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
}
