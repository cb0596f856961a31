package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"tallyline/schemas/event"
)

type shape int

const (
	delimited     shape = iota
	jsonLines           // a broken line is one reject
	jsonDocuments       // arrays or indented objects, where a syntax error hides all that follows
)

func shapeOf(head []byte, extension string) shape {
	text := bytes.TrimSpace(head)
	if len(text) == 0 {
		return jsonLines
	}
	if extension == ".csv" || extension == ".tsv" {
		return delimited
	}
	firstLine, _, _ := bytes.Cut(text, []byte{'\n'})
	if text[0] == '[' && !json.Valid(firstLine) {
		return jsonDocuments
	}
	for line := range bytes.Lines(text) {
		if (line[0] == '{' || line[0] == '[') && json.Valid(line) {
			return jsonLines
		}
	}
	switch {
	case text[0] == '{' && len(firstLine) < len(text) && extension != ".jsonl" && extension != ".ndjson":
		return jsonDocuments
	case text[0] == '{' || slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension):
		return jsonLines
	}
	return delimited
}

// lenient leaves it to the decoder of records to judge their keys and their text.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// documentChunker puts each element of an array, or each indented object, on a line of its own.
type documentChunker struct {
	decoder *jsontext.Decoder
	budget  *io.LimitedReader // keeps the decoder from buffering an endless record
	arrays  bool
	read    int64
}

func newDocumentChunker(text io.Reader, head []byte) *documentChunker {
	budget := &io.LimitedReader{R: text}
	return &documentChunker{
		decoder: jsontext.NewDecoder(budget, lenient...),
		budget:  budget,
		arrays:  bytes.TrimSpace(head)[0] == '[',
	}
}

func (d *documentChunker) next(c *Chunk) error {
	c.counts, c.first = "record", d.read+1
	for len(c.data) < chunkBytes {
		d.budget.N = 2 * event.MaxRecordBytes
		value, err := d.decode()
		switch {
		case err != nil && d.budget.N == 0:
			return fmt.Errorf("record %d: %w", d.read+1, errTooLong)
		case errors.Is(err, io.ErrUnexpectedEOF):
			return errCutShort
		case err == io.EOF && len(c.data) > 0:
			return nil
		case err == io.EOF:
			return err
		case err != nil:
			return fmt.Errorf("record %d, after byte %d, is not valid JSON: %w", d.read+1, d.decoder.InputOffset(), err)
		}
		for line := range bytes.Lines(value) {
			c.data = append(c.data, bytes.TrimSpace(line)...)
		}
		c.data = append(c.data, '\n')
		d.read++
	}
	return nil
}

func (d *documentChunker) decode() (jsontext.Value, error) {
	for d.arrays && (d.decoder.StackDepth() == 0 || d.decoder.PeekKind() == ']') {
		token, err := d.decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		if token.Kind() != '[' && token.Kind() != ']' {
			return nil, errors.New("something other than an array follows the first")
		}
	}
	return d.decoder.ReadValue()
}

// visitJSON visits text as one record, or each element of it if it is an array.
func visitJSON(record *Record, text []byte, visit func(*Record) error) error {
	record.Raw, record.Fault = text, nil
	if len(text) > event.MaxRecordBytes {
		record.Fault = errTooLong
	}
	if record.Fault != nil || text[0] != '[' {
		return visit(record)
	}
	elements, ok := elementsOf(text)
	if !ok {
		return visit(record)
	}
	record.part = max(record.part-1, 0)
	for _, element := range elements {
		record.Raw = element
		record.part++
		if err := visit(record); err != nil {
			return err
		}
	}
	return nil
}

// elementsOf cuts an array into its elements, unless it is not valid.
func elementsOf(array []byte) (elements [][]byte, ok bool) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(array), lenient...)
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != ']' {
		var element jsontext.Value
		element, err = decoder.ReadValue()
		end := int(decoder.InputOffset())
		elements = append(elements, array[end-len(element):end])
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return elements, err == nil && len(bytes.TrimSpace(array[decoder.InputOffset():])) == 0
}
