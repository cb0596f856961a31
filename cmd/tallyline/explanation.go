package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"tallyline/io/warehouse"

	"tallyline/internal/explain"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/schemas/instant"
	"tallyline/schemas/wire"
	"tallyline/transforms/aggregate"
	"tallyline/transforms/dedup"
)

type explanation struct {
	explain.Question
	config       *config.Config
	totals       map[string]*aggregate.Total // by unit
	dispositions map[string]int
}

func (e *explanation) list(printer resultPrinter, deliveries []explain.Delivery) error {
	err := printer.header([]string{"source", "position", "tenant_id", "event_type", "occurred_at", "arrived_at", "disposition", "in_stream", "value", "note"})
	for i := 0; i < len(deliveries) && err == nil; i++ {
		d := &deliveries[i]
		if e.Key == "" && d.Fault == nil && d.Event.Kind == event.Original && !e.Range.Contains(d.Event.Occurred) && d.Verdict.Final != dedup.Won {
			continue
		}
		disposition, value, note := e.fate(d)
		e.dispositions[disposition]++
		err = printer.row([]warehouse.Cell{
			warehouse.TextCell(d.Source), warehouse.TextCell(d.Position), warehouse.TextCell(string(d.Event.Tenant)), warehouse.TextCell(d.EventType), timeCell(d.Event.Occurred), timeCell(d.Event.Arrival),
			warehouse.TextCell(disposition), warehouse.TextCell(e.inStream(d)), warehouse.TextCell(value), warehouse.TextCell(note),
		})
	}
	return cmp.Or(err, printer.end())
}

func timeCell(nanos int64) warehouse.Cell {
	if nanos == 0 {
		return warehouse.Cell{}
	}
	return warehouse.TextCell(instant.Format(nanos))
}

var fateNames = [...]string{dedup.Won: "counted", dedup.Duplicate: "duplicate", dedup.Conflict: "conflict", dedup.Corrected: "corrected"}

func (e *explanation) fate(d *explain.Delivery) (disposition, value, note string) {
	if d.Fault != nil {
		return "rejected", "", d.Fault.String()
	}
	notes := []string{[...]string{event.Original: "", event.Amend: "an amend", event.Void: "a void"}[d.Event.Kind], d.WhyNot}
	if d.Replaced {
		notes = append(notes, "a later delivery restates its day")
	}
	disposition = "unmatched"
	for reading := range d.Event.EachReading {
		m := &e.config.Meters[reading.Meter]
		if e.Key == "" && reading.Meter != e.Meter {
			continue
		}
		notes = append(notes, m.Slug+": "+describeReading(m, reading))
		if reading.Outcome == event.Measured {
			disposition = "counted"
		} else if reading.Outcome == event.Unreadable && disposition != "counted" {
			disposition = "rejected"
		}
	}
	switch reading, _ := d.Reading(e.Meter); {
	case d.Verdict.Final != dedup.Won:
		disposition = fateNames[d.Verdict.Final]
	case e.Key == "" && !e.Range.Contains(d.Event.Occurred):
		disposition = "out_of_range"
	case e.Key == "" && disposition == "counted":
		m := &e.config.Meters[e.Meter]
		unit, _ := wire.CutBytes(reading.Group)
		value = spellReading(m, reading)
		if e.totals[string(unit)] == nil {
			e.totals[string(unit)] = aggregate.NewTotal(m.Aggregation)
		}
		e.totals[string(unit)].Add(&d.Event, &reading)
	}
	return disposition, value, strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; ")
}

// inStream says what dedup and lateness made of the delivery in a stream that got it.
func (e *explanation) inStream(d *explain.Delivery) string {
	switch days := e.config.Calendar(); {
	case d.Fault != nil:
		return "rejected"
	case d.Verdict.Fast == dedup.Corrected && !d.Replaced:
		return "not applied"
	case d.Verdict.Fast != dedup.Won:
		return fateNames[d.Verdict.Fast]
	case d.Event.Arrival >= days.Closes(days.WindowStart(d.Event.Occurred)):
		return "late"
	case d.Event.Missed:
		return "missed"
	}
	return "on time"
}

func (e *explanation) conclude(w io.Writer, answer *explain.Answer) {
	if e.Key != "" {
		return
	}
	var parts []string
	for _, disposition := range slices.Sorted(maps.Keys(e.dispositions)) {
		parts = append(parts, fmt.Sprint(e.dispositions[disposition], " ", disposition))
	}
	m := &e.config.Meters[e.Meter]
	if len(parts) > 0 {
		say(w, "Records: %s.", strings.Join(parts, ", "))
	}
	for _, unit := range slices.Sorted(maps.Keys(e.totals)) {
		value := "too large to hold"
		if total := e.totals[unit].Value(); total != nil {
			value = strings.TrimSpace(total.String() + " " + unit)
		}
		say(w, "The %s of %s is %s.", m.Aggregation, counted(e.totals[unit].Events(), "counted event"), value)
	}
	switch {
	case len(e.totals) > 0:
	case len(parts) > 0:
		say(w, "None counts for %s; the notes say why.", m.Slug)
	case len(answer.OtherTenants) > 0:
		say(w, "No record in the range has the tenant %q. Some have %s.", e.Tenant, strings.Join(answer.OtherTenants, ", "))
	default:
		say(w, "These files have no record in the range, of any tenant.")
	}
}

// compare says what sets the total apart from the final number.
func (e *explanation) compare(w io.Writer, final *explain.Final) {
	slug := e.config.Meters[e.Meter].Slug
	if final.Closed != nil {
		say(w, "The range is closed, so this is by the definition of %s that its final numbers have, and not by the config's.", slug)
	}
	var events int64
	for _, total := range e.totals {
		events += total.Events()
	}
	switch {
	case len(final.Redefined) > 0:
		say(w, "This may not be the final number: in %s, that has another definition of %s. Explain a closed month by itself, and backfill an open one.",
			abridged(final.Redefined), slug)
	case len(final.Stale) > 0:
		say(w, "This may not be the final number, which is stale on %s; run a backfill.", abridged(final.Stale))
	case events != final.Events:
		say(w, "This is not the final number, which counts %s: the range is not backfilled from just these records.", counted(final.Events, "event"))
	}
}
