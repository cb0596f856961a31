package files

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/parquet-go/parquet-go"

	"tallyline/io/files/pagelimit"
	"tallyline/schemas/event"
)

type parquetChunker struct {
	file    *parquet.File
	speller *rowSpeller

	groups  int          // how many row groups have been begun
	rows    parquet.Rows // of the last of those, until it ends
	batch   []parquet.Row
	pending []parquet.Row // the part of batch that is in no chunk yet
	read    int64
	tooLong int // the latest rows that were, without a break
}

const (
	// maxUnpackedParquet bounds the temporary copy that a gzipped Parquet file needs for seeking.
	maxUnpackedParquet = 4 << 30
	// maxTooLongRows ends a small file whose dictionary gives each of countless rows a huge value.
	maxTooLongRows = 10
	batchRows      = 64
)

func (r *Reader) openParquet(content io.Reader, compressed bool) (chunker, error) {
	seekable := io.ReaderAt(r.file.File)
	copied := io.Discard
	if compressed {
		temporary, err := os.CreateTemp("", "tallyline-")
		if err != nil {
			return nil, err
		}
		release := r.release
		r.release = func() { release(); _ = temporary.Close() }
		if err := os.Remove(temporary.Name()); err != nil {
			return nil, err
		}
		seekable = temporary
		copied = temporary
		content = io.LimitReader(content, maxUnpackedParquet)
	}
	size, err := io.Copy(copied, content) // which also digests it
	if err != nil {
		return nil, err
	}
	if compressed && size == maxUnpackedParquet {
		return nil, errors.New("a Parquet file within gzip or zstd is limited to 4 GB; unpack it first")
	}
	p := new(parquetChunker)
	return p, guard(func() error {
		if err := pagelimit.CheckFooter(seekable, size); err != nil {
			return err
		}
		p.file, err = parquet.OpenFile(seekable, size, parquet.SkipBloomFilters(true), parquet.SkipPageIndex(true))
		if err != nil {
			return fmt.Errorf("the Parquet file is damaged or cut short: %w", err)
		}
		p.speller = newRowSpeller(p.file.Root())
		return nil
	})
}

// guard turns the Parquet library's panics on damaged files into errors.
func guard(read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the Parquet file is damaged: %v", cause)
		}
	}()
	return read()
}

func (p *parquetChunker) next(c *Chunk) error {
	c.counts, c.first = "row", p.read+1
	return guard(func() error {
		for len(c.data) < chunkBytes {
			if err := p.fill(); err == io.EOF && len(c.data) > 0 {
				return nil
			} else if err != nil {
				return err
			}
			start := len(c.data)
			c.data = p.speller.appendRow(c.data, p.pending[0])
			p.pending = p.pending[1:]
			p.read = p.read + 1
			p.tooLong++
			if len(c.data)-start <= event.MaxRecordBytes {
				p.tooLong = 0
			} else if p.tooLong > maxTooLongRows {
				return fmt.Errorf("row %d and the %d before it: %w", p.read, maxTooLongRows, errTooLong)
			}
		}
		return nil
	})
}

// fill reads on until a row is pending, or returns io.EOF.
func (p *parquetChunker) fill() error {
	for len(p.pending) == 0 {
		if p.rows == nil {
			if err := p.beginGroup(); err != nil {
				return err
			}
		}
		n, err := p.rows.ReadRows(p.batch)
		p.pending = p.batch[:n]
		if n == 0 && err == io.EOF {
			err, p.rows = p.rows.Close(), nil
		}
		if err != nil && err != io.EOF {
			return err
		}
	}
	return nil
}

func (p *parquetChunker) beginGroup() error {
	for p.groups < len(p.file.RowGroups()) && p.file.RowGroups()[p.groups].NumRows() == 0 {
		p.groups++ // its offsets point nowhere
	}
	if p.groups == len(p.file.RowGroups()) {
		if p.read < p.file.NumRows() {
			return errCutShort
		}
		return io.EOF
	}
	atOnce, err := pagelimit.Rows(p.file, p.groups)
	if err != nil {
		return err
	}
	p.rows = p.file.RowGroups()[p.groups].Rows()
	p.batch = make([]parquet.Row, min(atOnce, batchRows))
	p.groups++
	return nil
}
