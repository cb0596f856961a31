package explain

import (
	"fmt"
	"time"

	"tallyline/io/files"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/schemas/instant"
	"tallyline/transforms/decode"
)

// Head is how a config reads the first records of a file.
type Head struct {
	Format         string        // empty if the file has no records, or cannot be opened
	Layout         *files.Layout // nil unless it is a table
	Read, Rejected int
	// Examples are the first few events and the first few rejects, in the order of the file.
	Examples []Example
}

// Example is one record, in words.
type Example struct {
	Position, Text string
	// Readings says what the meters made of it.
	Readings []string
}

// ReadHead reads about limit records of a file, and keeps up to shown examples of each kind. With
// an error it returns what it had read until then.
func ReadHead(c *config.Config, path string, limit, shown int) (Head, error) {
	var head Head
	var ordinals decode.Ordinals
	d := decode.NewDecoder(c, time.Now())
	err := files.Head(path, d.Hints(), func(format string, chunk *files.Chunk) (more bool, err error) {
		if head.Read == 0 {
			head.Format, head.Layout = format, chunk.Layout
		}
		err = d.Each(chunk, &ordinals, func(record *files.Record, fault *decode.Fault) error {
			head.Read++
			if fault != nil {
				head.Rejected++
			}
			if fault != nil && head.Rejected <= shown {
				text := "rejected: " + fault.String()
				head.Examples = append(head.Examples, Example{Position: record.Position(), Text: text})
			} else if fault == nil && head.Read-head.Rejected <= shown {
				head.Examples = append(head.Examples, describeEvent(c, d, record.Position()))
			}
			return nil
		})
		return head.Read < limit, err
	})
	return head, err
}

var kindPrefixes = [...]string{event.Amend: "amend of ", event.Void: "void of "}

// describeEvent describes the decoder's last record.
func describeEvent(c *config.Config, d *decode.Decoder, position string) Example {
	e := &d.Event
	identity, parts := d.Identity()
	if len(parts) > 0 {
		identity += fmt.Sprintf(" %q", parts)
	}
	example := Example{Position: position}
	example.Text = fmt.Sprintf("%s%s for %s at %s, identity %s",
		kindPrefixes[e.Kind], d.EventType(), e.Tenant, instant.Format(e.Occurred), identity)
	if len(e.Readings) == 0 && e.Kind != event.Void {
		example.Readings = []string{"no meter takes it"}
	}
	for reading := range e.EachReading {
		example.Readings = append(example.Readings, describeReading(c, reading))
	}
	return example
}
