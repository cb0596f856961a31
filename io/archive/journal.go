package archive

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"tallyline/io/blob"
	"tallyline/io/files"
)

func (a *Archive) journalDir() string { return blob.Join(a.Dir, journalFolder) }

func (a *Archive) journalPath(number int64) string {
	return blob.Join(a.journalDir(), fmt.Sprintf("%012d.avro", number))
}

// firstIn returns the number of a file's first segment, or zero if the name is not an archive's.
func firstIn(file string) int64 {
	name, ok := strings.CutSuffix(path.Base(file), ".avro")
	digits := name[strings.LastIndexByte(name, '-')+1:]
	if !ok || len(digits) != 12 {
		return 0
	}
	number, _ := strconv.ParseInt(digits, 10, 64) // zero for other text
	return number
}

// numbered returns the files of a folder that hold segments, in order.
func (a *Archive) numbered(dir string) (paths []string, err error) {
	entries, err := a.store.List(dir)
	for _, entry := range entries {
		if firstIn(entry.Path) > 0 {
			paths = append(paths, entry.Path)
		}
	}
	return paths, err
}

// Head returns the last segment, or the zero one if there is none.
func (a *Archive) Head() (Segment, error) {
	for {
		journal, err := a.numbered(a.journalDir())
		if err != nil {
			return Segment{}, err
		}
		sealed, err := a.lastSealed()
		if err != nil || len(journal) == 0 || firstIn(journal[len(journal)-1]) <= sealed.Number {
			return sealed, err
		}
		last, err := a.openUnsealed(firstIn(journal[len(journal)-1]))
		if err == nil {
			return last.segments[0], last.Close()
		}
		if !errors.Is(err, fs.ErrNotExist) { // else it has just been sealed
			return Segment{}, err
		}
	}
}

// Append writes a segment after head, or after whatever another writer has put there. Once it
// returns, the messages are durable.
func (a *Archive) Append(head Segment, mark int64, messages []files.Message) (Segment, error) {
	var published int64
	for i := range messages {
		published = max(published, messages[i].PublishTime.UnixNano())
	}
	blocks, err := a.encode(messages)
	if err != nil {
		return Segment{}, err
	}
	for {
		next := head.next(mark, published)
		next.Messages = int64(len(messages))
		next.Size = int64(len(blocks))
		next.Checksum = crc32.ChecksumIEEE(blocks)
		err := a.write(next, blocks)
		if err == nil {
			a.noteHead(next.Number)
			return next, nil
		}
		if !errors.Is(err, fs.ErrExist) {
			return Segment{}, err
		}
		if head, err = a.Head(); err != nil {
			return Segment{}, err
		}
	}
}

func (a *Archive) write(segment Segment, blocks []byte) error {
	header, err := a.header([]Segment{segment})
	if err != nil {
		return err
	}
	if err := a.store.Create(a.journalPath(segment.Number), blob.Bytes(header, blocks)); err != nil {
		return err
	}
	return a.refuseSealed(segment.Number, fs.ErrExist)
}

// openUnsealed opens a segment of the journal. One that has been sealed is fs.ErrNotExist.
func (a *Archive) openUnsealed(number int64) (*container, error) {
	found, err := a.openContainer(a.journalPath(number))
	if err != nil {
		return nil, err
	}
	if err := a.refuseSealed(number, fs.ErrNotExist); err != nil {
		_ = found.Close() // it was only read
		return nil, err
	}
	return found, nil
}

// refuseSealed returns the refusal if a segment with the number has been sealed. Sealing frees a name
// in the journal, where a writer that has fallen behind may then put a stray, which is never sealed.
// So a file there counts only if its number proves unsealed after it was written or opened.
func (a *Archive) refuseSealed(number int64, refusal error) error {
	// Listing the sealed files is slow, and needless while the next one is still missing.
	if next := a.nextSealed.Load(); next != nil && next.Number <= number {
		file, err := a.store.Open(a.sealedPath(*next))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil {
			_ = file.Close() // it was only opened
		}
	}
	last, err := a.lastSealed()
	if err != nil || last.Number >= number {
		return cmp.Or(err, refusal)
	}
	if next, err := a.Segments(a.journalPath(last.Number + 1)); err == nil {
		if still, err := a.lastSealed(); err == nil && still == last { // or it may have been a stray
			a.nextSealed.Store(&next[0])
		}
	}
	return nil
}
