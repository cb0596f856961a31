package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"tallyline/io/archive/manifest"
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
	// Checksum is the CRC-32 of those, or zero if it is not known.
	Checksum uint32 `json:"crc,omitempty"`
}

// next returns the number and times of the segment after s, whose last message was published at a time.
// The mark rises by at least a millisecond, which orders ticks.
func (s Segment) next(mark, published int64) Segment {
	next := Segment{Number: s.Number + 1, From: s.Mark, Since: s.Since}
	next.Mark = max(mark-mark%int64(time.Millisecond), s.Mark+int64(time.Millisecond))
	if next.Since == 0 && Marked(next.Mark) {
		next.Since = next.Mark
	}
	next.Newest = max(s.Newest, next.Mark, published)
	return next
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

// listChecksumKey is the Avro metadata with the checksum of the list of segments.
const listChecksumKey = "tallyline.segments.crc"

func listChecksum(list []byte) []byte { return fmt.Append(nil, crc32.ChecksumIEEE(list)) }

// syncMarker is the same in all files of an archive, so blocks can be copied from one to another.
func (a *Archive) syncMarker() [16]byte {
	sum := sha256.Sum256([]byte(a.ID))
	return [16]byte(sum[:])
}

// newWriter writes a header.
func (a *Archive) newWriter(out io.Writer, segments []Segment) (*ocf.Writer, error) {
	list, err := json.Marshal(segments)
	if err != nil {
		return nil, err
	}
	return ocf.NewWriter(out, messageSchema, ocf.WithCodec(ocf.SnappyCodec()), ocf.WithSyncMarker(a.syncMarker()),
		ocf.WithMetadata(map[string][]byte{files.SegmentsKey: list, listChecksumKey: listChecksum(list)}))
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

func (c *container) offset(index int) int64 {
	offset := c.Size()
	for _, segment := range c.segments[index:] {
		offset -= segment.Size
	}
	return offset
}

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

// Segments lists those of a file.
func (a *Archive) Segments(path string) ([]Segment, error) {
	c, err := a.openContainer(path)
	if err != nil {
		return nil, err
	}
	return c.segments, c.Close()
}

// earliestMark is below every real mark. Until a new archive has one, its marks count up from zero.
var earliestMark = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// Marked reports whether a mark says that the archive is complete up to any time at all.
func Marked(mark int64) bool { return mark >= earliestMark }
