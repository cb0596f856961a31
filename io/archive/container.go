package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"tallyline/io/archive/manifest"
	"tallyline/io/blob"
	"tallyline/io/files"
)

const messageSchemaText = `{"type": "record", "name": "PubsubMessageWithMetadata", ` +
	`"namespace": "com.google.pubsub", "fields": [
	{"name": "subscription_name", "type": "string"},
	{"name": "message_id", "type": "string"},
	{"name": "publish_time", "type": {"type": "long", "logicalType": "timestamp-micros"}},
	{"name": "attributes", "type": {"type": "map", "values": "string"}},
	{"name": "data", "type": "bytes"},
	{"name": "ordering_key", "type": "string"}]}`

var messageSchema = avro.MustParse(messageSchemaText)

// listChecksumKey is the Avro metadata with the checksum of the list of segments.
const listChecksumKey = "tallyline.segments.crc"

func listChecksum(list []byte) []byte { return fmt.Append(nil, crc32.ChecksumIEEE(list)) }

// syncMarker is the same in all files of an archive, so blocks can be copied from one to another.
func (a *Archive) syncMarker() [16]byte {
	sum := sha256.Sum256([]byte(a.ID))
	return [16]byte(sum[:])
}

// newWriter writes a header that lists the segments, and returns a writer of the messages that follow.
func (a *Archive) newWriter(out io.Writer, segments []Segment) (*ocf.Writer, error) {
	list, err := json.Marshal(segments)
	if err != nil {
		return nil, err
	}
	metadata := map[string][]byte{files.SegmentsKey: list, listChecksumKey: listChecksum(list)}
	return ocf.NewWriter(out, messageSchema,
		ocf.WithCodec(ocf.SnappyCodec()), ocf.WithSyncMarker(a.syncMarker()), ocf.WithMetadata(metadata))
}

func (a *Archive) header(segments []Segment) ([]byte, error) {
	var out bytes.Buffer
	w, err := a.newWriter(&out, segments)
	if err != nil {
		return nil, err
	}
	err = w.Close()
	return out.Bytes(), err
}

// encode returns messages as Avro blocks, without a header.
func (a *Archive) encode(messages []files.Message) ([]byte, error) {
	var out bytes.Buffer
	w, err := a.newWriter(&out, nil)
	if err != nil {
		return nil, err
	}
	out.Reset()
	for i := range messages {
		if err := w.Encode(&messages[i]); err != nil {
			return nil, errors.Join(err, w.Close())
		}
	}
	err = w.Close()
	return out.Bytes(), err
}

// container is an open file of the journal, or a sealed one.
type container struct {
	blob.File
	archive  *Archive
	path     string
	segments []Segment
	summed   bool // whether it has checksums of its own, which the first release did not write
}

func (a *Archive) openContainer(path string) (*container, error) {
	file, err := a.store.Open(path)
	if err != nil {
		return nil, err
	}
	c := &container{File: file, archive: a, path: path}
	if err := c.readHeader(); err != nil {
		_ = file.Close() // it was only read
		return nil, err
	}
	return c, nil
}

func (c *container) readHeader() error {
	source := &watchedReader{Reader: c.File}
	reader, err := ocf.NewReader(source)
	if source.outage != nil {
		return fmt.Errorf("reading %s: %w", c.path, source.outage)
	}
	if err != nil {
		return c.damaged("its header cannot be read")
	}
	defer reader.Close()
	if !hasOwnMetadata(reader.Metadata()) {
		return c.damaged("its header has changed")
	}
	list := reader.Metadata()[files.SegmentsKey]
	sum := reader.Metadata()[listChecksumKey]
	c.summed = sum != nil
	changed := c.summed && !bytes.Equal(sum, listChecksum(list))
	if changed || json.Unmarshal(list, &c.segments) != nil || len(c.segments) == 0 {
		return c.damaged("its list of segments has changed")
	}
	// The header ends with the sync marker, where the sizes of the segments say that it does.
	var sync [16]byte
	at := c.offset(0) - int64(len(sync))
	if at > 0 && c.offset(0) <= c.Size() {
		if _, err := c.ReadAt(sync[:], at); err != nil {
			return fmt.Errorf("reading %s: %w", c.path, err)
		}
	}
	if sync != c.archive.syncMarker() {
		return c.damaged("it is cut short, or belongs to another archive")
	}
	return nil
}

// hasOwnMetadata checks the part of a header that no checksum covers. A backfill finds the fields of
// messages by the names in it.
func hasOwnMetadata(metadata map[string][]byte) bool {
	for key := range metadata {
		if key != "avro.schema" && key != "avro.codec" && key != files.SegmentsKey && key != listChecksumKey {
			return false
		}
	}
	return string(metadata["avro.schema"]) == messageSchemaText
}

// watchedReader tells a failure to read from content that makes no sense.
type watchedReader struct {
	io.Reader
	outage error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && err != io.EOF {
		w.outage = err
	}
	return n, err
}

func (c *container) damaged(problem string) Fault {
	return manifest.Loss(c.archive.Dir, c.path, "the file is damaged: "+problem)
}

func (c *container) last() Segment { return c.segments[len(c.segments)-1] }

// offset returns where a segment's blocks begin. They run to the end of the file.
func (c *container) offset(index int) int64 {
	offset := c.Size()
	for _, segment := range c.segments[index:] {
		offset -= segment.Size
	}
	return offset
}

// blocks reads the Avro blocks of a segment, and checks them.
func (c *container) blocks(index int) ([]byte, error) {
	segment := c.segments[index]
	if segment.Size == 0 {
		return nil, nil
	}
	blocks := make([]byte, segment.Size)
	if _, err := c.ReadAt(blocks, c.offset(index)); err != nil {
		return nil, fmt.Errorf("reading %s: %w", c.path, err)
	}
	if segment.Checksum != 0 && segment.Checksum != crc32.ChecksumIEEE(blocks) {
		return nil, c.damaged(fmt.Sprint("segment ", segment.Number, " does not match its checksum"))
	}
	return blocks, nil
}

// messages returns a reader of one segment, whose bytes are in memory.
func (c *container) messages(index int) (*files.Reader, error) {
	header, err := c.archive.header(nil)
	if err != nil {
		return nil, err
	}
	blocks, err := c.blocks(index)
	if err != nil {
		return nil, err
	}
	return files.OpenMessages(c.archive.Dir, io.MultiReader(bytes.NewReader(header), bytes.NewReader(blocks)))
}

// lastPublished decodes a segment, and returns the latest publish time in it, or zero.
func (c *container) lastPublished(index int) (latest int64, err error) {
	if c.segments[index].Size == 0 {
		return 0, nil
	}
	reader, err := c.messages(index)
	if err != nil {
		return 0, err
	}
	var count int64
	err = reader.Each(func(chunk *files.Chunk) error {
		for _, message := range chunk.Messages() {
			latest = max(latest, message.PublishTime.UnixNano())
			count++
		}
		return nil
	})
	if err != nil || count != c.segments[index].Messages {
		return 0, c.damaged(fmt.Sprint("the messages of segment ", c.segments[index].Number, " cannot be read"))
	}
	return latest, nil
}

// Segments lists the segments of a file.
func (a *Archive) Segments(path string) ([]Segment, error) {
	c, err := a.openContainer(path)
	if err != nil {
		return nil, err
	}
	return c.segments, c.Close()
}

func (a *Archive) lastSegment(path string) (Segment, error) {
	segments, err := a.Segments(path)
	if err != nil {
		return Segment{}, err
	}
	return segments[len(segments)-1], nil
}
