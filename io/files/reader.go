package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tallyline/io/archive/manifest"
	"tallyline/io/blob"
	"tallyline/schemas/config"
)

const (
	headBytes = 64 << 10
	// chunkBytes keeps a chunk in a core's cache between being read and being parsed.
	chunkBytes = 256 << 10
)

// Hints tell a Reader what the config will look for, which is how it finds a CSV file's header.
type Hints struct {
	Names   []string // of all properties that are read, and of their parents
	Numbers []string // of those read as numbers
	CSV     config.CSV
	// Once says not to keep the file in the system's cache, where it would push out the run's scratch files.
	Once bool

	limit int64 // unless it is zero, the content ends after so many bytes
}

// Reader cuts one file into chunks. It is not safe for concurrent use, but its chunks can be
// parsed in parallel.
type Reader struct {
	Path   string
	Format string // for people: "CSV, gzip"

	file    *countingFile
	content *contentHash
	source  chunker
	release func()
}

type chunker interface {
	// next fills a chunk that has been reset, or returns io.EOF.
	next(c *Chunk) error
}

// binaryFormats are known by their first bytes. Any other file is text: JSON or CSV.
var binaryFormats = []struct {
	name, magic string
	open        func(r *Reader, content io.Reader, compressed bool) (chunker, error)
}{
	{"Parquet", "PAR1", (*Reader).openParquet},
	{"Avro messages", "Obj\x01", (*Reader).openMessages},
}

type countingFile struct {
	blob.File
	read, nextPass int64
	once           bool
}

func (f *countingFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	f.read += int64(n)
	if f.once && (f.read >= f.nextPass || err != nil) {
		if disk, ok := f.File.(interface{ Fd() uintptr }); ok {
			passCache(disk.Fd(), f.read)
		}
		f.nextPass = f.read + 8<<20
	}
	return n, err
}

// Open recognises a file's compression and format from its head.
func Open(path string, hints Hints) (*Reader, error) {
	r, err := openFile(path, hints)
	if err != nil {
		return nil, err
	}
	if err := r.recognise(hints); err != nil {
		r.Close()
		return nil, r.explain(err)
	}
	return r, nil
}

func openFile(path string, hints Hints) (*Reader, error) {
	file, err := manifest.Open(path) // which checks the content of an archive's files
	if err != nil {
		return nil, err
	}
	counted := &countingFile{File: file, once: hints.Once}
	return &Reader{Path: path, file: counted, content: newContentHash(), release: func() {}}, nil
}

// OpenMessages reads Avro messages that are not a file of their own. The reader has only Next and Each.
func OpenMessages(source string, content io.Reader) (*Reader, error) {
	messages, err := openAvro(content)
	return &Reader{Path: source, source: messages}, err
}

func (r *Reader) recognise(hints Hints) error {
	plain, compression, err := r.decompress()
	if err != nil {
		return err
	}
	if hints.limit > 0 {
		plain = io.LimitReader(plain, hints.limit)
	}
	content, head, err := peek(io.TeeReader(plain, r.content))
	if err != nil {
		return err
	}
	defer func() { r.Format += compression }()
	for _, format := range binaryFormats {
		if bytes.HasPrefix(head, []byte(format.magic)) {
			r.Format = format.name
			r.source, err = format.open(r, content, compression != "")
			return err
		}
	}
	return r.recogniseText(content, head, hints)
}

func (r *Reader) decompress() (plain io.Reader, compression string, err error) {
	raw := bufio.NewReader(struct{ io.Reader }{r.file})
	magic, _ := raw.Peek(4) // a failed read fails again in the next one
	switch {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		plain, err = gzip.NewReader(raw)
		return strictEOF{plain}, ", gzip", err
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		decoder, err := zstd.NewReader(raw, zstd.WithDecoderConcurrency(1))
		if err == nil {
			r.release = decoder.Close
		}
		return strictEOF{decoder}, ", zstd", err
	case len(magic) < 4 && File{Path: r.Path}.Compressed():
		return nil, "", errCutShort
	}
	return raw, "", nil
}

var errCutShort = errors.New("the file is cut short; copy or export it again")

// strictEOF keeps a truncated stream from passing for the short last read of a whole one.
type strictEOF struct{ io.Reader }

func (s strictEOF) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutShort
	}
	return n, err
}

func peek(r io.Reader) (*bufio.Reader, []byte, error) {
	buffered := bufio.NewReaderSize(r, headBytes)
	head, err := buffered.Peek(headBytes)
	if err == io.EOF {
		err = nil
	}
	return buffered, head, err
}

func (r *Reader) recogniseText(text io.Reader, head []byte, hints Hints) (err error) {
	if len(head) > 0 && head[0] >= 0xef { // only a byte order mark needs decoding, which costs a copy
		if text, head, err = peek(transform.NewReader(text, unicode.BOMOverride(transform.Nop))); err != nil {
			return err
		}
	}
	if bytes.IndexByte(head[:min(len(head), 64)], 0) >= 0 {
		return errors.New("the file is not JSON, CSV, Parquet or Avro; save a spreadsheet as CSV, and text as UTF-8")
	}
	if bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0 {
		head = bytes.ReplaceAll(head, []byte("\r"), []byte("\n"))
		text = carriageReturns{text}
	}
	extension := filepath.Ext(strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(r.Path), ".gz"), ".zst"))
	switch shapeOf(head, extension) {
	case jsonLines:
		r.Format = "JSON Lines"
		r.source = &lineChunker{text: text, line: 1}
	case jsonDocuments:
		r.Format = "JSON"
		r.source = newDocumentChunker(text, head)
	default:
		r.Format = "CSV"
		r.source, err = openCSV(text, head, hints)
	}
	return err
}

// carriageReturns reads a file whose lines end in a lone CR, as Excel for Mac can save them.
type carriageReturns struct{ io.Reader }

func (c carriageReturns) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}

// Next fills c with the next whole records, reusing its memory. It returns io.EOF after the last.
func (r *Reader) Next(c *Chunk) error {
	*c = Chunk{Source: r.Path, data: c.data[:0], messages: c.messages[:0], cells: c.cells, text: c.text}
	err := r.source.next(c)
	if err == nil || err == io.EOF {
		return err
	}
	return r.explain(err)
}

func (r *Reader) explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || err == io.EOF {
		err = errCutShort
	}
	return fmt.Errorf("%s: %w", r.Path, err)
}

// BytesRead returns how much of the file has been consumed.
func (r *Reader) BytesRead() int64 { return r.file.read }

// Digest identifies the file's content, before compression, once Next has returned io.EOF.
func (r *Reader) Digest() string { return r.content.digest() }

// ContentSize returns the number of bytes behind Digest.
func (r *Reader) ContentSize() int64 { return r.content.size }

// Close releases the file.
func (r *Reader) Close() {
	r.release()
	_ = r.file.Close() // it was only read
}

// Each visits the remaining chunks.
func (r *Reader) Each(visit func(*Chunk) error) (err error) {
	var chunk Chunk
	for err == nil {
		if err = r.Next(&chunk); err == nil {
			err = visit(&chunk)
		}
	}
	if err == io.EOF {
		return nil
	}
	return err
}

// Head visits a file's chunks from its start, for as long as visit wants more.
func Head(path string, hints Hints, visit func(format string, chunk *Chunk) (more bool, err error)) error {
	r, err := Open(path, hints)
	if err != nil {
		return err
	}
	defer r.Close()
	return r.Each(func(chunk *Chunk) error {
		more, err := visit(r.Format, chunk)
		if err == nil && !more {
			return io.EOF
		}
		return err
	})
}

// Identify reads a file, and returns the digest of its content.
func Identify(path string, hints Hints) (file File, digest string, err error) {
	r, err := Open(path, hints)
	if err != nil {
		return file, "", err
	}
	defer r.Close()
	err = r.Each(func(*Chunk) error { return nil })
	return File{Path: path, Size: r.file.Size()}, r.Digest(), err
}
