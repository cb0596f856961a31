package sink

import (
	"bytes"
	"encoding/gob"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/schemas/tables"
)

func init() { beam.RegisterCoder(reflect.TypeFor[tables.Batch](), encodeRows, decodeRows) }

// Beam finds functions by name, which instances of generic ones lack.
func encodeRows(rows tables.Batch) ([]byte, error)   { return encode(rows) }
func decodeRows(packed []byte) (tables.Batch, error) { return decode[tables.Batch](packed) }

func encode[T any](value T) ([]byte, error) {
	var packed bytes.Buffer
	err := gob.NewEncoder(&packed).Encode(value)
	return packed.Bytes(), err
}

func decode[T any](packed []byte) (value T, err error) {
	err = gob.NewDecoder(bytes.NewReader(packed)).Decode(&value)
	return value, err
}
