package rowfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// pages is some of a column's, with their headers.
type pages struct {
	bytes    []byte
	unpacked int64 // their size without compression
}

// pager makes pages. It keeps the first error.
type pager struct {
	levels, body, packed []byte
	err                  error
}

func (p *pager) note(err error) { p.err = cmp.Or(p.err, err) }

// addData makes a page of version 1 of a chunk's levels and encoded values.
func (p *pager) addData(to *pages, c *chunk) {
	body := c.plain
	if c.optional {
		var err error
		p.levels, err = (&rle.Encoding{BitWidth: 1}).EncodeLevels(p.levels, c.levels)
		p.note(err)
		p.body = append(append(binary.LittleEndian.AppendUint32(p.body[:0], uint32(len(p.levels))), p.levels...), c.plain...)
		body = p.body
	}
	p.add(to, c, body, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(c.rows), Encoding: c.encoding(), DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Statistics: format.Statistics{NullCount: int64(bytes.Count(c.levels, []byte{0}))},
	})})
}

// addDictionary makes a page of a chunk's encoded words.
func (p *pager) addDictionary(to *pages, c *chunk) {
	p.add(to, c, c.plain, format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{
		NumValues: int32(len(c.words.all)), Encoding: format.Plain,
	})})
}

func (p *pager) add(to *pages, c *chunk, body []byte, header format.PageHeader) {
	if len(body) > math.MaxInt32/2 {
		p.note(errors.New("a page of the column " + c.name + " is over 1 GB"))
		return
	}
	stored := body
	if !c.uncompressed { // the library's codec writes the same format, and searches harder for a little less size
		p.packed = s2.EncodeSnappy(p.packed[:cap(p.packed)], body)
		stored = p.packed
	}
	header.UncompressedPageSize, header.CompressedPageSize, header.CRC = int32(len(body)), int32(len(stored)), int32(crc32.ChecksumIEEE(stored))
	head, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	p.note(err)
	to.bytes, to.unpacked = append(append(to.bytes, head...), stored...), to.unpacked+int64(len(head)+len(body))
}
