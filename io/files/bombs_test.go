package files

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/flate"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"tallyline/schemas/event"
)

// allocating fails a test whose reading allocates more than a few blocks or pages would.
func allocating(t *testing.T, name string, most uint64, read func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	read()
	runtime.ReadMemStats(&after)
	if after.TotalAlloc-before.TotalAlloc > most {
		t.Errorf("%s: allocated %d MB", name, (after.TotalAlloc-before.TotalAlloc)>>20)
	}
}

func marshal[T any](value *T) []byte {
	data, err := thrift.Marshal(new(thrift.CompactProtocol), value)
	check(err)
	return data
}

func varints(numbers ...uint64) (data []byte) {
	for _, n := range numbers {
		data = binary.AppendUvarint(data, n)
	}
	return data
}

func sized(data []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(data))), data...)
}

func withFooter(pages, footer []byte) string {
	return "PAR1" + string(pages) + string(footer) + string(sized(footer)[:4]) + "PAR1"
}

func withSchema(elements ...format.SchemaElement) string {
	return withFooter(nil, marshal(&format.FileMetaData{Schema: elements}))
}

// forgedParquet is a file of one column, with any pages.
func forgedParquet(
	kind format.Type, repetition format.FieldRepetitionType, codec format.CompressionCodec, pages ...[]byte,
) string {
	chunk := slices.Concat(pages...)
	return withFooter(chunk, marshal(&format.FileMetaData{
		NumRows: 1,
		Schema: []format.SchemaElement{
			{Name: "root", NumChildren: thrift.New[int32](1)},
			{Name: "id", Type: thrift.New(kind), RepetitionType: thrift.New(repetition)},
		},
		RowGroups: []format.RowGroup{{NumRows: 1, Columns: []format.ColumnChunk{{MetaData: format.ColumnMetaData{
			Type:                kind,
			Codec:               codec,
			PathInSchema:        []string{"id"},
			DataPageOffset:      4,
			TotalCompressedSize: int64(len(chunk)),
		}}}}},
	}))
}

func dataPage(encoding format.Encoding, values, size int, body []byte) []byte {
	return append(marshal(&format.PageHeader{
		UncompressedPageSize: int32(size),
		CompressedPageSize:   int32(len(body)),
		DataPageHeader: thrift.New(
			format.DataPageHeader{
				NumValues:               int32(values),
				Encoding:                encoding,
				DefinitionLevelEncoding: format.RLE,
				RepetitionLevelEncoding: format.RLE,
			},
		),
	}), body...)
}

func plainPage(encoding format.Encoding, values int, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return dataPage(encoding, values, len(body), body)
}

// parquetBombs returns small files that stand for gigabytes, each with what its refusal says.
func parquetBombs() map[string][2]string {
	const huge, limit = 1<<31 - 1, "the limit of 512 MB"
	text := func(repetition format.FieldRepetitionType, pages ...[]byte) [2]string {
		return [2]string{forgedParquet(format.ByteArray, repetition, format.Uncompressed, pages...), limit}
	}
	// Each string is the one before it, and a byte more.
	const grown = 1 << 16
	growing := append(varints(grown, 1, grown, 0, 2), 0)
	constant := append(varints(grown, 1, grown, 2, 0), 0)
	endlessRow := plainPage(format.Plain, 1<<20, sized(varints(2<<20, 1)), sized(varints(2<<20, 0)))
	bombs := map[string][2]string{
		"declared size": {
			forgedParquet(format.Int64, format.Required, format.Zstd, dataPage(format.Plain, 1, huge, []byte("x"))),
			limit,
		},
		"declared values": text(format.Required, plainPage(format.Plain, huge, sized([]byte("a")))),
		"run of nulls":    text(format.Optional, plainPage(format.Plain, 1, sized(varints(2*huge, 0)))),
		"run of indexes":  text(format.Required, plainPage(format.RLEDictionary, 1, varints(1, 2*huge, 0))),
		"run of booleans": {
			forgedParquet(format.Boolean, format.Required, format.Uncompressed,
				plainPage(format.RLE, 1, sized(varints(2*huge, 1)))),
			limit,
		},
		"deltas": {
			forgedParquet(format.Int64, format.Required, format.Uncompressed,
				plainPage(format.DeltaBinaryPacked, 1, varints(128, 4, huge, 0))),
			limit,
		},
		"declared length": text(format.Required,
			plainPage(format.DeltaLengthByteArray, 1, varints(128, 4, 1, 2*huge))),
		"shared prefixes": text(format.Required,
			plainPage(format.DeltaByteArray, grown, growing, constant, make([]byte, grown))),
		"count of suffixes": text(format.Required,
			plainPage(format.DeltaByteArray, grown, growing, varints(128, 4, huge, 0))),
		"row over many pages": text(format.Repeated, bytes.Repeat(endlessRow, 100)),
		"statistics": {
			text(format.Required, append([]byte{0x5c, 0x5c, 0x18}, varints(huge)...))[0],
			"is damaged",
		},
		"list in the footer": {withFooter(nil, append([]byte{0x29, 0xfc}, varints(huge)...)), limit},
		"nested footer":      {withFooter(nil, bytes.Repeat([]byte{0xfc}, 1000)), "nests too deeply"},
		"nested columns": {
			withSchema(slices.Repeat([]format.SchemaElement{{Name: "a", NumChildren: thrift.New[int32](1)}}, 200)...),
			"the limit of 64 levels",
		},
		"scale": {
			withSchema(format.SchemaElement{Name: "a", Scale: thrift.New[int32](huge)}),
			"the limit of 255 decimals",
		},
	}
	for _, codec := range []format.CompressionCodec{
		format.Snappy, format.Gzip, format.Brotli, format.Zstd, format.Lz4Raw,
	} {
		packed, err := parquet.LookupCompressionCodec(codec).Encode(nil, make([]byte, 1<<20))
		check(err)
		if codec == format.Gzip || codec == format.Zstd { // whose frames can be joined
			packed = bytes.Repeat(packed, 3000)
		}
		bombs["understated "+codec.String()] = [2]string{
			forgedParquet(format.Int64, format.Required, codec, dataPage(format.Plain, 1, 8, packed)),
			"the limit of 8 bytes",
		}
	}
	return bombs
}

func TestParquetBombsAreRefused(t *testing.T) {
	for name, bomb := range parquetBombs() {
		allocating(t, name, 64<<20, func() { wantFailure(t, name+".parquet", bomb[0], bomb[1]) })
	}
}

func TestParquetRowsPastTheRecordLimit(t *testing.T) {
	type row struct {
		ID string `parquet:",dict,zstd"`
	}
	long := row{strings.Repeat("x", event.MaxRecordBytes)}
	wantRecords(t, "e.parquet", parquetFile(long, row{"a"}), "row 1: "+errTooLong.Error(), `row 2: {"ID":"a"}`)
	wantFailure(t, "e.parquet", parquetFile(slices.Repeat([]row{long}, maxTooLongRows+1)...), errTooLong.Error())
}

func FuzzParquet(f *testing.F) {
	type row struct {
		ID    string  `parquet:",delta"`
		Kind  *string `parquet:",dict"`
		Sizes []int64 `parquet:",list"`
		Cents int64   `parquet:",decimal(2:18),delta"`
	}
	f.Add(parquetFile(row{"ab", new("x"), []int64{1, 2}, 3}, row{ID: "ac"}))
	for _, bomb := range parquetBombs() {
		if len(bomb[0]) < 1000 {
			f.Add(bomb[0])
		}
	}
	f.Fuzz(func(t *testing.T, content string) {
		if !strings.HasPrefix(content, "PAR1") {
			return
		}
		allocating(t, "the first chunk", 3<<29, func() {
			_ = Head(writeFile(t, "e.parquet", content), Hints{},
				func(string, *Chunk) (bool, error) { return false, nil }) // most are damaged
		})
	})
}

func avroBytes(data []byte) []byte {
	return append(binary.AppendVarint(nil, int64(len(data))), data...)
}

// forgedAvro is a file whose blocks hold one message each, and begin with their length.
func forgedAvro(codec string, blocks ...[]byte) string {
	const schema = `{"type": "record", "name": "M", "fields": [
		{"name": "attributes", "type": {"type": "map", "values": "string"}}, {"name": "data", "type": "bytes"}]}`
	marker := make([]byte, 16)
	file := []byte("Obj\x01\x04")
	for _, text := range []string{"avro.schema", schema, "avro.codec", codec} {
		file = append(file, avroBytes([]byte(text))...)
	}
	file = append(append(file, 0), marker...)
	for _, block := range blocks {
		file = slices.Concat(file, []byte{2}, block, marker)
	}
	return string(file)
}

func avroBombs() map[string][2]string {
	const huge, limit = 3 << 30, "the limit of 64 MB"
	var deflated bytes.Buffer
	w, err := flate.NewWriter(&deflated, flate.BestCompression)
	check(err)
	_, err = w.Write(make([]byte, 1<<20))
	check(err)
	check(w.Flush()) // so that it can be repeated
	return map[string][2]string{
		"deflate": {forgedAvro("deflate", avroBytes(bytes.Repeat(deflated.Bytes(), huge>>20))), limit},
		"zstandard": {
			forgedAvro("zstandard", avroBytes(bytes.Repeat([]byte(zstdPacked(strings.Repeat("x", 1<<24))), huge>>24))),
			limit,
		},
		"snappy":            {forgedAvro("snappy", avroBytes(append(varints(huge), "data and checksum"...))), limit},
		"length of a block": {forgedAvro("null", varints(2*huge)), limit},
		"length of data":    {forgedAvro("null", avroBytes(varints(0, 2*huge))), "message 1 cannot be read"},
		"number of entries": {forgedAvro("null", avroBytes(varints(2*huge))), "message 1 cannot be read"},
		"length of a schema": {
			"Obj\x01\x02" + string(avroBytes([]byte("avro.schema"))) + string(varints(2*huge)),
			"length",
		},
	}
}

func TestAvroBombsAreRefused(t *testing.T) {
	for name, bomb := range avroBombs() {
		allocating(t, name, 512<<20, func() { wantFailure(t, name+".avro", bomb[0], bomb[1]) })
	}
}

func TestAttributesCountTowardsTheSizeOfAChunk(t *testing.T) {
	content, _ := avroFile(
		slices.Repeat([]Message{{Attributes: map[string]string{"a": strings.Repeat("x", chunkBytes)}}}, 3)...)
	if got, err := readFile(t, "e.avro", content, testHints); err != nil || got.chunks != 3 {
		t.Errorf("got %d chunks, %v", got.chunks, err)
	}
}
