package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/twmb/avro/ocf"
)

// Message is a Pub/Sub message as a Cloud Storage subscription writes it. All but Data are empty
// unless the subscription has write_metadata set.
type Message struct {
	ID          string            `avro:"message_id"`
	PublishTime time.Time         `avro:"publish_time"`
	Attributes  map[string]string `avro:"attributes"`
	Data        []byte            `avro:"data"`

	Subscription string `avro:"subscription_name"`
	OrderingKey  string `avro:"ordering_key"`
}

// IsCloudEvent reports whether the message is a CloudEvent in binary mode: its attributes are the
// envelope, and all its data are one record.
func (m *Message) IsCloudEvent() bool { return m.Attributes["ce-specversion"] != "" }

// eachInMessage visits a message's one event, its array of them or its JSON Lines.
func eachInMessage(record *Record, visit func(*Record) error) error {
	data := bytes.TrimSpace(bytes.TrimPrefix(record.Message.Data, []byte("\ufeff")))
	record.Raw, record.Fault, record.part = data, nil, 0
	switch {
	case record.Message.IsCloudEvent():
		return visit(record)
	case len(data) == 0:
		record.Fault = errors.New("the message is empty")
		return visit(record)
	case bytes.IndexByte(data, '\n') < 0 || json.Valid(data):
		return visitJSON(record, data, visit)
	}
	for line := range bytes.Lines(data) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			record.part++
			if err := visitJSON(record, line, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// SegmentsKey is the Avro metadata that lists the segments of an archive's file.
const SegmentsKey = "tallyline.segments"

// Segment says how a stream got some messages of its archive.
type Segment struct {
	Number    int64 `json:"number"`
	Watermark int64 `json:"from"`
	Messages  int64 `json:"messages"`
}

type avroChunker struct {
	reader   *ocf.Reader
	read     int64
	segments []Segment // with the messages that are left of each
}

func openAvro(content io.Reader) (chunker, error) {
	reader, err := ocf.NewReader(content)
	a := &avroChunker{reader: reader}
	if err == nil && reader.Metadata()[SegmentsKey] != nil {
		err = json.Unmarshal(reader.Metadata()[SegmentsKey], &a.segments)
	}
	return a, err
}

func (a *avroChunker) next(c *Chunk) error {
	const overheadBytes = 100
	c.counts, c.first = "message", a.read+1
	for len(a.segments) > 0 && a.segments[0].Messages == 0 {
		a.segments = a.segments[1:]
	}
	segment := &Segment{Messages: math.MaxInt64}
	if len(a.segments) > 0 {
		segment = &a.segments[0]
	}
	c.Segment = *segment
	for size := 0; size < chunkBytes && segment.Messages > 0; a.read, segment.Messages = a.read+1, segment.Messages-1 {
		var message Message
		err := a.reader.Decode(&message)
		if err == io.EOF && size > 0 {
			return nil
		}
		if err == io.EOF {
			return err
		}
		if err != nil {
			return fmt.Errorf("message %d cannot be read as the Avro of a Cloud Storage subscription: %w", a.read+1, err)
		}
		c.messages = append(c.messages, message)
		size += len(message.Data) + overheadBytes
	}
	return nil
}
