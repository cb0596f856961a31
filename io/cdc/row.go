package cdc

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"
)

// Row is a JSON object as columns of text. A nested value has a dotted name, and a null one is empty.
type Row struct {
	// Names holds the columns' names, each ended by a zero byte. Rows of one table mostly share it.
	Names  []byte
	Values [][]byte
	// Numeric says which of the values are JSON numbers.
	Numeric []bool

	text []byte
}

// Columns returns the names one by one.
func (r *Row) Columns() []string {
	return strings.Split(string(r.Names), "\x00")[:len(r.Values)]
}

// Set fills the row from an object, reusing its memory.
func (r *Row) Set(object *fastjson.Value) {
	r.Names = r.Names[:0]
	r.Values = r.Values[:0]
	r.Numeric = r.Numeric[:0]
	r.text = r.text[:0]
	object.GetObject().Visit(r.add)
}

func (r *Row) add(name []byte, v *fastjson.Value) {
	nested := func(key []byte, child *fastjson.Value) {
		r.add(append(append(name[:len(name):len(name)], '.'), key...), child)
	}
	var text []byte
	switch v.Type() {
	case fastjson.TypeObject:
		v.GetObject().Visit(nested)
		return
	case fastjson.TypeArray:
		for i, element := range v.GetArray() {
			nested([]byte(strconv.Itoa(i)), element)
		}
		return
	case fastjson.TypeString:
		text = bytes.TrimSpace(v.GetStringBytes())
	case fastjson.TypeNull:
	default:
		start := len(r.text)
		r.text = v.MarshalTo(r.text)
		text = r.text[start:]
	}
	if bytes.IndexByte(name, 0) < 0 {
		r.Names = append(append(r.Names, name...), 0)
		r.Values = append(r.Values, text)
		r.Numeric = append(r.Numeric, v.Type() == fastjson.TypeNumber)
	}
}
