// Package index notes what each file holds, so that a backfill can leave most of an archive unread.
// An index depends on the config, and can always be rebuilt.
package index

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"slices"
	"time"

	"tallyline/io/archive"
	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/transforms/decode"
)

// Entry describes one file. It is stored as a line with a checksum and JSON, and then its groups' fingerprints.
type Entry struct {
	Size     int64
	Digest   string
	Records  int64
	Arrivals calendar.Span // of its originals
	Latest   int64         // the latest time at which one of them occurred
	Groups   []Group

	// Of a sealed file: the arrival times that it makes complete, and the newest that it may hold.
	Completes calendar.Span
	Newest    int64

	// Checksum is the CRC-32 of the fingerprints.
	Checksum uint32

	// rebuild is set until the stored fingerprints have been checked.
	rebuild func() (*Entry, error)
	stored  string // where it is, unless it is in memory
	content []byte
	start   int64
}

// Group is the originals or the corrections of one day. A void may have no day.
type Group struct {
	Day         calendar.Day
	Corrections bool
	Count       int64
}

// Of returns a file's entry. If the file is in an archive, the entry is kept there.
func Of(c *config.Config, now time.Time, a *archive.Archive, file files.File) (*Entry, error) {
	if a == nil {
		return build(c, now, file)
	}
	stored := a.IndexPath(c.Reading(), file.Path)
	if e, err := load(stored); err == nil && e.Size == file.Size {
		e.rebuild = func() (*Entry, error) { return buildStored(c, now, a, file) }
		return e, nil
	}
	return buildStored(c, now, a, file)
}

func buildStored(c *config.Config, now time.Time, a *archive.Archive, file files.File) (*Entry, error) {
	e, err := build(c, now, file)
	if err != nil {
		return nil, err
	}
	if segments, err := a.Segments(file.Path); err == nil { // a file of corrections has none
		last := segments[len(segments)-1]
		e.Completes = calendar.Span{From: max(segments[0].From, cmp.Or(last.Since, last.Mark)), To: last.Mark}
		e.Newest = last.Newest
	}
	e.Checksum = crc32.ChecksumIEEE(e.content)
	text, err := json.Marshal(e)
	head := headLine(text)
	stored := a.IndexPath(c.Reading(), file.Path)
	if err == nil && blob.At(stored).Put(stored, slices.Concat(head, e.content)) == nil {
		e.stored = stored
		e.content = nil
		e.start = int64(len(head))
	}
	return e, err
}

func headLine(text []byte) []byte {
	return fmt.Appendf(nil, "%08x %s\n", crc32.ChecksumIEEE(text), text)
}

var errDamaged = errors.New("the index file is damaged")

func load(stored string) (*Entry, error) {
	file, err := blob.At(stored).Open(stored)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	head, err := bufio.NewReader(file).ReadBytes('\n')
	_, text, _ := bytes.Cut(bytes.TrimSuffix(head, []byte("\n")), []byte(" "))
	if err != nil || !bytes.Equal(head, headLine(text)) {
		return nil, errDamaged
	}
	e := &Entry{stored: stored, start: int64(len(head))}
	if json.Unmarshal(text, e) != nil || e.offset(len(e.Groups)) != file.Size() {
		return nil, errDamaged
	}
	return e, nil
}

// mend rebuilds the entry if its stored fingerprints have changed or gone. Most runs need those of
// only some files, so loading does not read them.
func (e *Entry) mend() error {
	if e.rebuild == nil || e.intact() {
		e.rebuild = nil
		return nil
	}
	rebuilt, err := e.rebuild()
	if err == nil {
		*e = *rebuilt
	}
	return err
}

func (e *Entry) intact() bool {
	file, err := blob.At(e.stored).Open(e.stored)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	_, skipErr := io.CopyN(io.Discard, file, e.start)
	_, err = io.Copy(sum, file)
	return skipErr == nil && err == nil && sum.Sum32() == e.Checksum
}

func build(c *config.Config, now time.Time, file files.File) (*Entry, error) {
	b := builder{Entry: &Entry{Size: file.Size}, days: c.Calendar(), groups: map[Group]*[]uint64{}}
	decoder := decode.NewDecoder(c, now)
	reader, err := files.Open(file.Path, decoder.Hints())
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	var ordinals decode.Ordinals
	err = reader.Each(func(chunk *files.Chunk) error {
		return decoder.Each(chunk, &ordinals, func(_ *files.Record, fault *decode.Fault) error {
			b.Records++
			if fault == nil {
				b.add(&decoder.Event)
			}
			return nil
		})
	})
	b.Digest = reader.Digest()
	for _, group := range slices.SortedFunc(maps.Keys(b.groups), func(a, b Group) int { return cmp.Compare(a.Day, b.Day) }) {
		fingerprints := *b.groups[group]
		slices.Sort(fingerprints)
		for _, fingerprint := range fingerprints {
			b.content = binary.LittleEndian.AppendUint64(b.content, fingerprint)
		}
		group.Count = int64(len(fingerprints))
		b.Groups = append(b.Groups, group)
	}
	return b.Entry, err
}

type builder struct {
	*Entry
	days   calendar.Calendar
	groups map[Group]*[]uint64
}

// add keeps half of a fingerprint. A false match only makes a run read one more file.
func (b *builder) add(e *event.Event) {
	group := Group{Corrections: e.Kind != event.Original}
	if e.Dated() {
		group.Day = b.days.Day(e.Occurred)
	}
	if e.Kind == event.Original {
		b.Arrivals = calendar.Span{From: min(cmp.Or(b.Arrivals.From, e.Arrival), e.Arrival), To: max(b.Arrivals.To, e.Arrival+1)}
		b.Latest = max(b.Latest, e.Occurred)
	}
	fingerprints := b.groups[group]
	if fingerprints == nil {
		fingerprints = new([]uint64)
		b.groups[group] = fingerprints
	}
	*fingerprints = append(*fingerprints, e.Fingerprint.Hi)
}

func (e *Entry) offset(group int) int64 {
	offset := e.start
	for _, earlier := range e.Groups[:group] {
		offset += 8 * earlier.Count
	}
	return offset
}

// fingerprints reads count of a group's into buffer, after the first skip, 8 bytes each and in order.
func (e *Entry) fingerprints(buffer []byte, group int, skip, count int64) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], int(8*count))[:8*count]
	source := io.ReaderAt(bytes.NewReader(e.content))
	if e.stored != "" {
		file, err := blob.At(e.stored).Open(e.stored)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	_, err := source.ReadAt(buffer, e.offset(group)+8*skip)
	return buffer, err
}

// OfSealed returns the entry of one of an archive's files.
func OfSealed(c *config.Config, a *archive.Archive, path string) (*Entry, error) {
	file, err := blob.At(path).Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Of(c, time.Now(), a, files.File{Path: path, Size: file.Size()})
}
