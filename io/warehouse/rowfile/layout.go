package rowfile

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"tallyline/schemas/decimal"
)

// layout is where a row type keeps each column. The library moves rows to and from columns by
// reflection or a value at a time, which costs several times as much as following offsets.
type layout struct {
	fields []field // none if any has a type that no table has
	size   uintptr
	footer format.FileMetaData // of a file without rows
}

type field struct {
	name     string
	column   parquet.Type
	offset   uintptr
	optional bool // it is a pointer

	dictionary, delta, uncompressed, bounded bool
}

// in returns the address of the field's value in a row, which is nil for NULL.
func (f *field) in(row unsafe.Pointer) unsafe.Pointer {
	if f.optional {
		return *(*unsafe.Pointer)(unsafe.Add(row, f.offset))
	}
	return unsafe.Add(row, f.offset)
}

var kinds = map[reflect.Kind]parquet.Kind{
	reflect.String: parquet.ByteArray, reflect.Int64: parquet.Int64, reflect.Int32: parquet.Int32, reflect.Bool: parquet.Boolean,
	reflect.Array: parquet.FixedLenByteArray,
}

// pruningText is the columns of text by whose bounds a query can skip files.
var pruningText = []string{"run_id", "meter"}

var layouts sync.Map // by reflect.Type

func layoutOf[R any]() (*layout, error) {
	rowType := reflect.TypeFor[R]()
	if known, _ := layouts.Load(rowType); known != nil {
		return known.(*layout), nil
	}
	var empty bytes.Buffer
	if err := parquet.NewGenericWriter[R](&empty).Close(); err != nil {
		return nil, err
	}
	file, err := parquet.OpenFile(bytes.NewReader(empty.Bytes()), int64(empty.Len()))
	if err != nil {
		return nil, err
	}
	l := &layout{fields: fieldsOf(rowType, file.Schema()), size: rowType.Size(), footer: *file.Metadata()}
	layouts.Store(rowType, l)
	return l, nil
}

func fieldsOf(rowType reflect.Type, schema *parquet.Schema) (fields []field) {
	for member := range rowType.Fields() {
		tags, value := strings.Split(member.Tag.Get("parquet"), ","), member.Type
		f := field{name: tags[0], offset: member.Offset, optional: value.Kind() == reflect.Pointer}
		if f.optional {
			value = value.Elem()
		}
		leaf, found := schema.Lookup(f.name)
		kind, known := kinds[value.Kind()]
		if !found || !known || leaf.Node.Type().Kind() != kind || leaf.Node.Optional() != f.optional ||
			kind == parquet.FixedLenByteArray && value.Size() != decimal.Size {
			return nil
		}
		has := func(tag string) bool { return slices.Contains(tags[1:], tag) }
		f.column, f.uncompressed = leaf.Node.Type(), has("uncompressed")
		f.dictionary, f.delta = has("dict") && kind == parquet.ByteArray, has("delta") && kind == parquet.Int64
		f.bounded = kind != parquet.FixedLenByteArray && (kind != parquet.ByteArray || slices.Contains(pruningText, f.name))
		fields = append(fields, f)
	}
	return fields
}
