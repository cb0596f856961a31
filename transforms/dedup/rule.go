package dedup

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"tallyline/schemas/event"
)

// sighting is what is remembered of an identity.
type sighting struct {
	arrival  int64  // of its last delivery, won or lost; zero if there was none
	metering uint64 // a hash of how the delivery that won was metered
}

// judge decides the fate of all deliveries of one identity, given its last sighting before them.
// It is the one dedup rule of fast and final numbers.
func (w *worker) judge(deliveries []event.Event, last sighting) sighting {
	slices.SortFunc(deliveries, compareDeliveries)
	if correction := &deliveries[len(deliveries)-1]; correction.Kind != event.Original && !w.streaming {
		w.correct(deliveries, correction)
		return last
	}
	for i := range deliveries {
		e := &deliveries[i]
		switch {
		case e.Kind != event.Original:
			w.report.Undated.Corrected++ // corrections change final numbers only
			continue
		case last.arrival == 0 || e.Arrival-last.arrival > w.horizon:
			w.win(e)
			last.metering = w.metering(e)
		case last.metering == w.metering(e):
			w.countsOf(e).Duplicate++
		default:
			w.countsOf(e).Conflict++
		}
		if i > 0 && e.Arrival-last.arrival <= w.horizon {
			w.dayOf(e).dependOn(deliveries[i-1].File)
		}
		last.arrival = max(last.arrival, e.Arrival)
	}
	return last
}

// correct lets the latest correction stand for all deliveries of its identity, at any age.
func (w *worker) correct(deliveries []event.Event, correction *event.Event) {
	if deliveries[0].Kind != event.Original {
		w.report.Orphans++
	}
	for i := range deliveries {
		switch e := &deliveries[i]; {
		case e.Kind == event.Void:
			if w.report.Undated.Corrected++; !e.Dated() {
				continue
			}
		case e == correction:
			w.win(e)
		default:
			w.countsOf(e).Corrected++
		}
		w.dayOf(&deliveries[i]).dependOn(correction.File)
	}
}

// compareDeliveries puts originals before corrections, and each in order of arrival. Ties break on
// content, and never on the order of files.
func compareDeliveries(a, b event.Event) int {
	return cmp.Or(
		cmp.Compare(min(a.Kind, event.Amend), min(b.Kind, event.Amend)),
		cmp.Compare(a.Arrival, b.Arrival),
		cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Occurred, b.Occurred),
		cmp.Compare(a.Content, b.Content),
		bytes.Compare(a.Readings, b.Readings),
		bytes.Compare(a.Trailer, b.Trailer),
	)
}

// metering hashes all that an event adds to the numbers.
func (w *worker) metering(e *event.Event) uint64 {
	when := w.calendar.WindowStart(e.Occurred)
	if len(e.Readings) == 0 {
		when = 0
	}
	for rest := e.Readings; w.anyLatest && len(rest) > 0; {
		var reading event.Reading
		if reading, rest = event.CutReading(rest); w.isLatest(reading.Meter) {
			when = e.Occurred
		}
	}
	w.hashed = append(binary.LittleEndian.AppendUint64(w.hashed[:0], uint64(when)), e.Readings...)
	return xxh3.Hash(w.hashed)
}
