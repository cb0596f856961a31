package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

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

// documentChunker puts each element of an array, or each indented object, on a line of its own.
type documentChunker struct {
	decoder *json.Decoder
	budget  *io.LimitedReader // keeps the decoder from buffering an endless record
	arrays  bool
	open    bool // within an array
	read    int64
}

func newDocumentChunker(text io.Reader, head []byte) *documentChunker {
	budget := &io.LimitedReader{R: text}
	return &documentChunker{decoder: json.NewDecoder(budget), budget: budget, arrays: bytes.TrimSpace(head)[0] == '['}
}

func (d *documentChunker) next(c *Chunk) error {
	c.counts, c.first = "record", d.read+1
	var value json.RawMessage
	for len(c.data) < chunkBytes {
		d.budget.N = 2 * event.MaxRecordBytes
		err := d.decode(&value)
		switch {
		case err != nil && d.budget.N == 0:
			return fmt.Errorf("record %d: %w", d.read+1, errTooLong)
		case err == io.EOF && d.open:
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

func (d *documentChunker) decode(value *json.RawMessage) error {
	for d.arrays && (!d.open || !d.decoder.More()) {
		token, err := d.decoder.Token()
		if err != nil {
			return err
		}
		if token != json.Delim('[') && token != json.Delim(']') {
			return errors.New("something other than an array follows the first")
		}
		d.open = !d.open
	}
	return d.decoder.Decode(value)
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
	var elements []json.RawMessage
	if json.Unmarshal(text, &elements) != nil {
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
