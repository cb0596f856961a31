// Package ledger is settlement's work on one document or one party, in plain Go: what part a
// document has in clearing, what a party's documents come to, and how both are packed and stored.
package ledger

import (
	"encoding/json"
	"fmt"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/document"
	"tallyline/transforms/clear/fifo"
	"tallyline/transforms/clear/mapping"
)

// Terms are what a run clears by.
type Terms struct {
	config.Settlement // with its defaults
	Zone              config.Zone
	CSV               config.CSV

	// AsOf is the last day whose documents count.
	AsOf calendar.Day
	// Cleared is the day as of which the warehouse's results stand before the run.
	Cleared calendar.Day

	// WritesIndex says that the steps write a new index. It lists the dates after Horizon.
	WritesIndex bool
	Horizon     calendar.Day

	// Files are the run's input, in order.
	Files []document.File
	// Mapping is that of the versions that the run reads.
	Mapping int64
	// Remapped has the files that the run reads again, and whose rows it may give other ids.
	Remapped map[document.Source]bool
	// OpeningRunID is the run under which the problems of stored documents are listed.
	OpeningRunID string
}

// NewReader returns a reader of documents.
func (t *Terms) NewReader() *mapping.Reader { return mapping.NewReader(t.Settlement, t.Zone, t.CSV) }

// NewRule returns the rule of clearing as of a day.
func (t *Terms) NewRule(asOf calendar.Day) *fifo.Rule { return fifo.NewRule(asOf, *t.BlockAfterMonths) }

// PackedTerms are Terms as a DoFn carries them.
type PackedTerms string

// Pack returns the terms for a DoFn.
func (t *Terms) Pack() PackedTerms {
	text, err := json.Marshal(t)
	if err != nil {
		panic(fmt.Sprintf("terms always marshal: %v", err))
	}
	return PackedTerms(text)
}

// Unpack reverses Pack.
func (p PackedTerms) Unpack() (*Terms, error) {
	t := new(Terms)
	return t, json.Unmarshal([]byte(p), t)
}
