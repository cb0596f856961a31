// Package pagelimit finds out what a Parquet file would take to read, before it is read. The Parquet
// library allocates whatever a file declares, and a program cannot recover from a failed allocation.
//
// Like that library, it may panic on a damaged file.
package pagelimit

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"tallyline/schemas/event"
)

// MaxBytes is the most memory that a file's footer may take, and so may the pages that are open at once.
const MaxBytes = 512 << 20

const (
	maxColumns = 1 << 15
	maxScale   = 255
	// A level of nesting in a record takes up to two in a schema: a list, and its repeated group.
	maxDepth = 2 * event.MaxNesting
)

// errTooLarge is the cause of each refusal of a file that is too large in memory.
var errTooLarge = fmt.Errorf(
	"would take more than the limit of %d MB to unpack; write the file with smaller pages and row groups",
	MaxBytes>>20,
)

var compact thrift.CompactProtocol

// CheckFooter refuses a file that is not safe to open.
func CheckFooter(file io.ReaderAt, size int64) error {
	var tail [8]byte
	if _, err := file.ReadAt(tail[:], max(size-8, 0)); err != nil {
		return err
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	if string(tail[4:]) != "PAR1" || length > size-8 {
		return errors.New("the Parquet file is damaged or cut short: it has no footer; copy or export it again")
	}
	if length > MaxBytes/4 {
		return fmt.Errorf("its footer %w", errTooLarge)
	}
	footer := make([]byte, length)
	if _, err := file.ReadAt(footer, size-8-length); err != nil {
		return err
	}
	var metadata struct {
		Schema []format.SchemaElement `thrift:"2,required"`
	}
	if _, err := decode(footer, &metadata); err != nil {
		return fmt.Errorf("its footer %w", err)
	}
	return checkSchema(metadata.Schema)
}

func checkSchema(schema []format.SchemaElement) error {
	if len(schema) > maxColumns {
		return fmt.Errorf("it has more than the limit of %d columns", maxColumns)
	}
	var awaited []int32 // the children still to come of each open group
	for _, element := range schema {
		scale := element.Scale.V
		if decimal, ok := element.LogicalType.Value.(*format.DecimalType); ok {
			scale = decimal.Scale
		}
		if scale > maxScale {
			return fmt.Errorf("column %.100q has more than the limit of %d decimals", element.Name, maxScale)
		}
		for len(awaited) > 0 && awaited[len(awaited)-1] <= 0 {
			awaited = awaited[:len(awaited)-1]
		}
		if len(awaited) > maxDepth {
			return fmt.Errorf("its columns nest deeper than the limit of %d levels", event.MaxNesting)
		}
		if len(awaited) > 0 {
			awaited[len(awaited)-1]--
		}
		awaited = append(awaited, element.NumChildren.V)
	}
	return nil
}

// decode reads the Thrift struct with which data begins, once its lists have proved to be of a sane length.
func decode[T any](data []byte, into *T) (size int, err error) {
	w := walker{Reader: compact.NewReaderFromBytes(data)}
	if err = w.skip(thrift.STRUCT, 0); err == nil {
		err = thrift.NewDecoder(compact.NewReaderFromBytes(data)).Decode(into)
	}
	if err != nil && !errors.Is(err, errTooLarge) {
		err = errors.New("is damaged: " + err.Error()) // an early end here is not that of the file
	}
	return w.BytesRead(), err
}

// walker passes over Thrift values, and adds up the memory that their lists would take.
type walker struct {
	thrift.Reader
	bytes int64
}

func (w *walker) skip(kind thrift.Type, depth int) (err error) {
	const deepest = 32 // Parquet's own structures stay below ten
	switch {
	case depth > deepest:
		err = errors.New("it nests too deeply")
	case kind == thrift.TRUE, kind == thrift.FALSE, kind == thrift.I8:
		_, err = w.ReadInt8()
	case kind == thrift.I16, kind == thrift.I32, kind == thrift.I64:
		_, err = w.ReadInt64()
	case kind == thrift.DOUBLE:
		_, err = w.ReadFloat64()
	case kind == thrift.BINARY:
		_, err = w.ReadBytes()
	case kind == thrift.LIST:
		err = w.skipList(depth + 1)
	case kind == thrift.STRUCT:
		err = w.skipFields(depth + 1)
	default:
		err = fmt.Errorf("it has a value of type %d", kind)
	}
	return err
}

func (w *walker) skipList(depth int) error {
	list, err := w.ReadList()
	itemBytes := int64(16)
	if list.Type == thrift.STRUCT {
		itemBytes = 512 // about that of a column chunk, the largest
	}
	w.bytes += itemBytes * int64(list.Size)
	if w.bytes > MaxBytes {
		return errTooLarge
	}
	for i := int32(0); i < list.Size && err == nil; i++ {
		err = w.skip(list.Type, depth)
	}
	return err
}

func (w *walker) skipFields(depth int) error {
	for {
		field, err := w.ReadField()
		if err != nil || field.Type == thrift.STOP {
			return err
		}
		if field.Type == thrift.TRUE || field.Type == thrift.FALSE { // the type is the value
			continue
		}
		if err := w.skip(field.Type, depth); err != nil {
			return err
		}
	}
}
