package rowfile

import (
	"bufio"
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"tallyline/schemas/decimal"
)

// chunk gathers one column of a file.
type chunk struct {
	*field
	pager *pager

	// The page that is being filled. Its values are in one of plain, indexes and numbers.
	rows    int
	levels  []byte
	plain   []byte
	indexes []int32
	numbers []int64

	pages pages
	nulls int64
	words dictionary
	// The bounds of numbers, and of text.
	least, most int64
	first, last string
	hasText     bool
}

func (c *chunk) reset(f *field, p *pager) {
	clear(c.words.places)
	*c = chunk{
		field: f, pager: p, levels: c.levels[:0], plain: c.plain[:0], indexes: c.indexes[:0], numbers: c.numbers[:0],
		pages: pages{bytes: c.pages.bytes[:0]}, words: dictionary{places: c.words.places}, least: math.MaxInt64, most: math.MinInt64,
	}
}

const pageBytes = 256 << 10

// add takes the field of n rows of a size.
func (c *chunk) add(rows unsafe.Pointer, size uintptr, n int) {
	var addresses [stride]unsafe.Pointer
	values := addresses[:0]
	for i := range uintptr(n) {
		value, level := c.in(unsafe.Add(rows, i*size)), byte(0)
		if value != nil {
			values, level = append(values, value), 1
		}
		if c.optional {
			c.levels = append(c.levels, level)
		}
	}
	c.rows, c.nulls = c.rows+n, c.nulls+int64(n-len(values))
	switch c.column.Kind() {
	case parquet.ByteArray:
		c.addTexts(values)
	case parquet.FixedLenByteArray:
		plain := c.plain
		for _, value := range values {
			plain = append(plain, (*[decimal.Size]byte)(value)[:]...)
		}
		c.plain = plain
	default:
		c.addNumbers(values)
	}
	if len(c.plain)+len(c.levels)+4*len(c.indexes)+8*len(c.numbers) >= pageBytes {
		c.endPage()
	}
}

func appendText(dst []byte, text string) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(text))), text...)
}

func (c *chunk) addTexts(values []unsafe.Pointer) {
	if c.dictionary {
		indexes := c.indexes
		for _, value := range values {
			indexes = append(indexes, c.words.indexOf(*(*string)(value)))
		}
		c.indexes = indexes
		return
	}
	plain := c.plain
	for _, value := range values {
		if plain = appendText(plain, *(*string)(value)); c.bounded {
			c.boundText(*(*string)(value))
		}
	}
	c.plain = plain
}

func (c *chunk) boundText(text string) {
	if !c.hasText {
		c.first, c.last, c.hasText = text, text, true
	}
	c.first, c.last = min(c.first, text), max(c.last, text)
}

func (c *chunk) addNumbers(values []unsafe.Pointer) {
	numbers, kind, least, most := c.numbers, c.column.Kind(), c.least, c.most
	for _, value := range values {
		var n int64
		switch {
		case kind == parquet.Int64:
			n = *(*int64)(value)
		case kind == parquet.Int32:
			n = int64(*(*int32)(value))
		case *(*bool)(value):
			n = 1
		}
		numbers, least, most = append(numbers, n), min(least, n), max(most, n)
	}
	c.numbers, c.least, c.most = numbers, least, most
}

// appendNumbers spells numbers in the plain encoding.
func (c *chunk) appendNumbers(dst []byte, numbers ...int64) []byte {
	kind := c.column.Kind()
	for i, n := range numbers {
		switch {
		case kind == parquet.Int64:
			dst = binary.LittleEndian.AppendUint64(dst, uint64(n))
		case kind == parquet.Int32:
			dst = binary.LittleEndian.AppendUint32(dst, uint32(n))
		case i%8 == 0:
			dst = append(dst, byte(n))
		default:
			dst[len(dst)-1] |= byte(n) << (i % 8)
		}
	}
	return dst
}

func (c *chunk) encoding() format.Encoding {
	switch {
	case c.dictionary:
		return format.RLEDictionary
	case c.delta:
		return format.DeltaBinaryPacked
	}
	return format.Plain
}

func (c *chunk) endPage() {
	var err error
	switch c.encoding() {
	case format.RLEDictionary:
		c.plain, err = parquet.RLEDictionary.EncodeInt32(c.plain, c.indexes)
	case format.DeltaBinaryPacked:
		c.plain, err = parquet.DeltaBinaryPacked.EncodeInt64(c.plain, c.numbers)
	default:
		c.plain = c.appendNumbers(c.plain, c.numbers...)
	}
	c.pager.note(err)
	c.pager.addData(&c.pages, c)
	c.rows, c.levels, c.plain, c.indexes, c.numbers = 0, c.levels[:0], c.plain[:0], c.indexes[:0], c.numbers[:0]
}

// writeTo writes the column at an offset of its file.
func (c *chunk) writeTo(out *bufio.Writer, offset int64) format.ColumnMetaData {
	if c.rows > 0 {
		c.endPage()
	}
	meta := format.ColumnMetaData{
		Type: *c.column.PhysicalType(), PathInSchema: []string{c.name}, Codec: format.Snappy,
		Encoding: []format.Encoding{format.RLE, c.encoding()}, Statistics: format.Statistics{NullCount: c.nulls},
	}
	if c.uncompressed {
		meta.Codec = format.Uncompressed
	}
	var head pages
	if c.dictionary {
		c.plain = c.plain[:0] // an upload that is tried again writes twice
		for _, word := range c.words.all {
			if c.plain = appendText(c.plain, word); c.bounded {
				c.boundText(word)
			}
		}
		c.pager.addDictionary(&head, c)
		meta.DictionaryPageOffset, meta.Encoding = offset, append(meta.Encoding, format.Plain)
	}
	if stats := &meta.Statistics; c.hasText {
		stats.MinValue, stats.MaxValue = []byte(c.first), []byte(c.last)
	} else if c.least <= c.most {
		stats.MinValue, stats.MaxValue = c.appendNumbers(nil, c.least), c.appendNumbers(nil, c.most)
	}
	meta.DataPageOffset = offset + int64(len(head.bytes))
	meta.TotalCompressedSize, meta.TotalUncompressedSize = int64(len(head.bytes)+len(c.pages.bytes)), head.unpacked+c.pages.unpacked
	_, _ = out.Write(head.bytes)
	_, _ = out.Write(c.pages.bytes)
	return meta
}

// dictionary numbers texts in the order in which they first come.
type dictionary struct {
	all    []string
	places map[string]int32 // once there are more than a few
	recent int32
}

const fewWords = 6

func (d *dictionary) indexOf(text string) int32 {
	if len(d.all) > 0 && d.all[d.recent] == text {
		return d.recent
	}
	var found bool
	if len(d.all) > fewWords {
		d.recent, found = d.places[text]
	} else {
		d.recent = int32(slices.Index(d.all, text))
		found = d.recent >= 0
	}
	if !found {
		if d.places == nil {
			d.places = map[string]int32{}
		}
		d.recent, d.all = int32(len(d.all)), append(d.all, text)
		d.places[text] = d.recent
	}
	return d.recent
}
