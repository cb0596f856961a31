package pagelimit

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
)

// rowValueBytes is a parquet.Value, in a row that grows by doubling.
const rowValueBytes = 2 * 24

// buffers are used again for each page.
type buffers struct{ stored, unpacked, levels []byte }

// Rows returns how many rows of a row group can be read at once within MaxBytes, which is at least one.
func Rows(file *parquet.File, group int) (int, error) {
	var total int64
	var shared buffers
	for i, chunk := range file.RowGroups()[group].ColumnChunks() {
		stored := &file.Metadata().RowGroups[group].Columns[i].MetaData
		leaf := chunk.(*parquet.FileColumnChunk).Node().(*parquet.Column)
		c := column{buffers: &shared, Column: leaf, room: MaxBytes - total}
		start := cmp.Or(stored.DictionaryPageOffset, stored.DataPageOffset)
		pages := io.NewSectionReader(file, start, stored.TotalCompressedSize)
		if err := c.measure(pages, stored.DataPageOffset-start); err != nil {
			return 0, fmt.Errorf("column %.100q of row group %d %w", strings.Join(c.Path(), "."), group+1, err)
		}
		total += c.dictionary + c.most
	}
	return int(MaxBytes / max(total, 1)), nil
}

// column adds up the bytes that reading one row holds of a column: its dictionary, each page that the
// row lies in, and the row's values.
type column struct {
	*buffers
	*parquet.Column
	room       int64
	dictionary int64
	row, most  int64 // of the row that is under way, and of the largest so far
}

// measure goes through the pages of a chunk. Reading will begin at firstData, so a page must too.
func (c *column) measure(chunk *io.SectionReader, firstData int64) error {
	for at := int64(0); at < chunk.Size(); {
		header, size, err := c.readHeader(chunk, at)
		if err != nil {
			return err
		}
		if int64(header.CompressedPageSize)+int64(header.UncompressedPageSize) > c.room {
			return errTooLarge
		}
		end := at + int64(size) + int64(header.CompressedPageSize)
		negative := header.CompressedPageSize < 0 || header.UncompressedPageSize < 0
		if negative || end > chunk.Size() || at < firstData && firstData < end {
			return errors.New("is damaged: a page does not fit in its place")
		}
		c.stored = resized(c.stored, int(header.CompressedPageSize))
		if _, err = io.ReadFull(io.NewSectionReader(chunk, at+int64(size), chunk.Size()), c.stored); err == nil {
			err = c.add(&header)
		}
		if err != nil && !errors.Is(err, errTooLarge) {
			return fmt.Errorf("is damaged: %w", err)
		} else if err != nil || c.dictionary+c.most > c.room {
			return errTooLarge
		}
		at = end
	}
	return nil
}

// readHeader tries ever more bytes, since a header does not say how long it is.
func (c *column) readHeader(chunk *io.SectionReader, at int64) (header format.PageHeader, size int, err error) {
	const longest = 64 << 20 // its statistics may hold whole values
	for window := 1 << 10; ; window *= 16 {
		c.stored = resized(c.stored, int(min(int64(window), chunk.Size()-at)))
		read, err := chunk.ReadAt(c.stored, at)
		if err != nil && err != io.EOF {
			return header, 0, fmt.Errorf("cannot be read: %w", err)
		}
		if size, err = decode(c.stored[:read], &header); err == nil || read < window || window == longest {
			return header, size, err
		}
	}
}

func resized(buffer []byte, size int) []byte { return slices.Grow(buffer[:0], size)[:size] }

// page is the parts of a page, decompressed.
type page struct {
	declared                         int64 // the number of values, by its header
	encoding                         format.Encoding
	repetitions, definitions, values []byte // levels are nil unless they are in runs
}

func (c *column) split(h *format.PageHeader) (p page, err error) {
	codec := c.Compression().CompressionCodec()
	size := int(h.UncompressedPageSize)
	switch {
	case h.DictionaryPageHeader.Valid != (h.Type == format.DictionaryPage):
		return p, errors.New("a page's header is not of its type")
	case h.Type == format.DictionaryPage:
		p.declared = int64(h.DictionaryPageHeader.V.NumValues)
		p.encoding = h.DictionaryPageHeader.V.Encoding
		if p.encoding == plainDictionary {
			p.encoding = format.Plain
		}
		p.values, err = c.unpack(codec, c.stored, size)
	case h.Type == format.DataPageV2:
		v2 := &h.DataPageHeaderV2.V
		p.declared = int64(v2.NumValues)
		p.encoding = v2.Encoding
		p.repetitions, p.values = cut(c.stored, int(v2.RepetitionLevelsByteLength))
		p.definitions, p.values = cut(p.values, int(v2.DefinitionLevelsByteLength))
		if !v2.IsCompressed.Valid || v2.IsCompressed.V {
			p.values, err = c.unpack(codec, p.values, size)
		}
	default:
		v1 := &h.DataPageHeader.V
		p.declared = int64(v1.NumValues)
		p.encoding = v1.Encoding
		if p.values, err = c.unpack(codec, c.stored, size); err == nil {
			p.repetitions = p.cutLevels(c.MaxRepetitionLevel(), v1.RepetitionLevelEncoding)
			p.definitions = p.cutLevels(c.MaxDefinitionLevel(), v1.DefinitionLevelEncoding)
		}
	}
	return p, err
}

func cut(data []byte, size int) (head, rest []byte) { return data[:size:len(data)], data[size:] }

func (p *page) cutLevels(maxLevel int, encoding format.Encoding) (levels []byte) {
	if maxLevel > 0 {
		levels, p.values = cut(p.values[4:], int(binary.LittleEndian.Uint32(p.values)))
	}
	if encoding != format.RLE {
		return nil
	}
	return levels
}

// add measures the page that has been read.
func (c *column) add(header *format.PageHeader) error {
	p, err := c.split(header)
	if err != nil {
		return err
	}
	repetitionBits := bits.Len(uint(c.MaxRepetitionLevel()))
	repetitions := countRuns(p.repetitions, repetitionBits)
	definitions := countRuns(p.definitions, bits.Len(uint(c.MaxDefinitionLevel())))
	decoded, err := decodedBytes(&p, c.Type())
	cost := int64(len(c.stored)) + int64(header.UncompressedPageSize) + repetitions + definitions + decoded
	switch {
	case err != nil:
		return err
	case cost > c.room:
		return errTooLarge
	case header.Type == format.DictionaryPage:
		c.dictionary += cost
	case repetitionBits == 0:
		c.most = max(c.most, cost)
	case p.repetitions == nil: // any value may belong to the row that is under way
		c.row += cost + p.declared*rowValueBytes
		c.most = max(c.most, c.row)
	default:
		c.levels, err = (&rle.Encoding{BitWidth: repetitionBits}).DecodeLevels(c.levels, p.repetitions)
		c.addRows(c.levels[:min(int64(len(c.levels)), p.declared)], cost)
	}
	return err
}

// addRows follows the rows of a page of lists. The level 0 begins one.
func (c *column) addRows(levels []byte, pageCost int64) {
	c.row += pageCost
	for _, level := range levels {
		if level == 0 {
			c.row = pageCost
		}
		c.row += rowValueBytes
		c.most = max(c.most, c.row)
	}
}
