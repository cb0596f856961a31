package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"tallyline/io/blob"
	"tallyline/io/files"
)

// Segment is the messages of one flush. Times are arrival times, in Unix nanoseconds.
type Segment struct {
	Number int64 `json:"number"` // from 1
	// The archive was complete up to From before the segment, and is up to Mark with it.
	From int64 `json:"from"`
	Mark int64 `json:"complete_through"`
	// Since is the archive's first real mark, or zero.
	Since int64 `json:"since"`
	// Newest is not before Mark, nor any message of this or an earlier segment.
	Newest   int64 `json:"newest"`
	Messages int64 `json:"messages"`
	Size     int64 `json:"size"` // of its Avro blocks
}

// Stamp tells the segment from another with its number, as an archive gets that was restored from a copy.
func (s Segment) Stamp() string {
	return fmt.Sprint(s.Mark, " ", s.Newest, " ", s.Messages, " ", s.Size)
}

var messageSchema = avro.MustParse(`{"type": "record", "name": "PubsubMessageWithMetadata", "namespace": "com.google.pubsub", "fields": [
	{"name": "subscription_name", "type": "string"},
	{"name": "message_id", "type": "string"},
	{"name": "publish_time", "type": {"type": "long", "logicalType": "timestamp-micros"}},
	{"name": "attributes", "type": {"type": "map", "values": "string"}},
	{"name": "data", "type": "bytes"},
	{"name": "ordering_key", "type": "string"}]}`)

// newWriter writes a header. All files of an archive share their sync marker, so blocks can be
// copied from one to another.
func (a *Archive) newWriter(out io.Writer, segments []Segment) (*ocf.Writer, error) {
	list, err := json.Marshal(segments)
	if err != nil {
		return nil, err
	}
	sync := sha256.Sum256([]byte(a.ID))
	return ocf.NewWriter(out, messageSchema, ocf.WithCodec(ocf.SnappyCodec()), ocf.WithSyncMarker([16]byte(sync[:])),
		ocf.WithMetadata(map[string][]byte{files.SegmentsKey: list}))
}

func (a *Archive) header(segments []Segment) ([]byte, error) {
	var out bytes.Buffer
	w, err := a.newWriter(&out, segments)
	if err == nil {
		err = w.Close()
	}
	return out.Bytes(), err
}

func (a *Archive) blocks(messages []files.Message) ([]byte, error) {
	var out bytes.Buffer
	w, err := a.newWriter(&out, nil)
	if err != nil {
		return nil, err
	}
	out.Reset()
	for i := 0; i < len(messages) && err == nil; i++ {
		err = w.Encode(&messages[i])
	}
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

// container is an open file of the journal, or a sealed one.
type container struct {
	blob.File
	path     string
	segments []Segment
}

func openContainer(path string) (*container, error) {
	file, err := blob.At(path).Open(path)
	if err != nil {
		return nil, err
	}
	c := &container{File: file, path: path}
	reader, err := ocf.NewReader(file)
	if err == nil {
		err = errors.Join(json.Unmarshal(reader.Metadata()[files.SegmentsKey], &c.segments), reader.Close())
	}
	if err == nil && (len(c.segments) == 0 || c.offset(0) <= 0) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s is damaged, or not a file of this archive: %w", path, err), file.Close())
	}
	return c, nil
}

func (c *container) offset(index int) int64 {
	offset := c.Size()
	for _, segment := range c.segments[index:] {
		offset -= segment.Size
	}
	return offset
}

func (c *container) blocks(index int) ([]byte, error) {
	blocks := make([]byte, c.segments[index].Size)
	if len(blocks) == 0 {
		return nil, nil
	}
	if _, err := c.ReadAt(blocks, c.offset(index)); err != nil {
		return nil, fmt.Errorf("reading %s: %w", c.path, err)
	}
	return blocks, nil
}

// Segments lists those of a file.
func Segments(path string) ([]Segment, error) {
	c, err := openContainer(path)
	if err != nil {
		return nil, err
	}
	return c.segments, c.Close()
}

// earliestMark is below every real mark. Until a new archive has one, its marks count up from zero.
var earliestMark = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// Marked reports whether a mark says that the archive is complete up to any time at all.
func Marked(mark int64) bool { return mark >= earliestMark }
