package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro/ocf"

	"tallyline/schemas/event"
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

// size is about the memory that the message takes.
func (m *Message) size() int {
	const overheadBytes = 100
	size := overheadBytes + len(m.ID) + len(m.Data) + len(m.Subscription) + len(m.OrderingKey)
	for name, value := range m.Attributes {
		size += overheadBytes + len(name) + len(value)
	}
	return size
}

// IsCloudEvent reports whether the message is a CloudEvent in binary mode: its attributes are the
// envelope, and all its data are one record.
func (m *Message) IsCloudEvent() bool { return m.Attributes["ce-specversion"] != "" }

// eachInMessage visits a message's one event, its array of them or its JSON Lines.
func eachInMessage(record *Record, visit func(*Record) error) error {
	data := bytes.TrimSpace(bytes.TrimPrefix(record.Message.Data, []byte("\ufeff")))
	record.Raw = data
	record.Fault = nil
	record.part = 0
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
		line = bytes.TrimSpace(line)
		if len(line) > 0 {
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

// maxBlockBytes bounds a block of Avro, both as it is stored and unpacked.
const maxBlockBytes = 64 << 20

func (*Reader) openMessages(content io.Reader, _ bool) (chunker, error) { return openAvro(content) }

func openAvro(content io.Reader) (chunker, error) {
	reader, err := ocf.NewReader(content, ocf.WithMaxBlockBytes(maxBlockBytes),
		ocf.WithMaxDecompressedBlockBytes(maxBlockBytes))
	a := &avroChunker{reader: reader}
	if err == nil && reader.Metadata()[SegmentsKey] != nil {
		err = json.Unmarshal(reader.Metadata()[SegmentsKey], &a.segments)
	}
	return a, err
}

func (a *avroChunker) next(c *Chunk) error {
	c.counts, c.first = "message", a.read+1
	for len(a.segments) > 0 && a.segments[0].Messages == 0 {
		a.segments = a.segments[1:]
	}
	segment := &Segment{Messages: math.MaxInt64}
	if len(a.segments) > 0 {
		segment = &a.segments[0]
	}
	c.Segment = *segment
	for size := 0; size < chunkBytes && segment.Messages > 0; {
		var message Message
		err := a.reader.Decode(&message)
		if err == io.EOF && len(a.segments) > 0 { // which promise more messages
			return io.ErrUnexpectedEOF
		}
		if err == io.EOF && size > 0 {
			return nil
		}
		if err == io.EOF {
			return err
		}
		if err != nil {
			return explainAvro(a.read+1, err)
		}
		if len(message.Attributes) > event.MaxValues {
			return fmt.Errorf("message %d has more than the limit of %d attributes", a.read+1, event.MaxValues)
		}
		c.messages = append(c.messages, message)
		size += message.size()
		a.read++
		segment.Messages--
	}
	return nil
}

// Messages returns those that a chunk of Avro holds.
func (c *Chunk) Messages() []Message { return c.messages }

// explainAvro rewords the library's errors, which have no types, and advise a programmer.
func explainAvro(message int64, err error) error {
	tooLarge := strings.Contains(err.Error(), "(raise WithMax") ||
		errors.Is(err, zstd.ErrDecoderSizeExceeded) ||
		errors.Is(err, zstd.ErrWindowSizeExceeded)
	if tooLarge {
		return fmt.Errorf("message %d is in an Avro block of more than the limit of %d MB; "+
			"write the file with smaller blocks", message, maxBlockBytes>>20)
	}
	return fmt.Errorf("message %d cannot be read as the Avro of a Cloud Storage subscription: %w", message, err)
}
