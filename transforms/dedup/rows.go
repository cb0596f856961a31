package dedup

import (
	"fmt"

	"tallyline/schemas/event"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

func spellFingerprint(e *event.Event) string {
	return fmt.Sprintf("%016x%016x", e.Fingerprint.Hi, e.Fingerprint.Lo)
}

// addReject lists a value that one meter cannot read.
func (w *worker) addReject(e *event.Event, window int64, reading *event.Reading) {
	origin := event.UnpackOrigin(e.Trailer)
	slug := w.meters[reading.Meter].Slug
	reason := string(reading.Value)
	example := origin.Source + ", " + origin.Position + ": " + reason
	w.report.Reject("meter "+slug+": "+string(reading.Group), tally.Reason{Count: 1, Example: example})
	w.rows.Rejects = append(w.rows.Rejects, tables.Reject{
		RunID:       w.runID,
		Key:         fmt.Sprint(spellFingerprint(e), " ", e.Arrival),
		Reason:      reason,
		Source:      origin.Source,
		Position:    origin.Position,
		Raw:         origin.Raw,
		TenantID:    new(string(e.Tenant)),
		Meter:       &slug,
		Day:         new(w.dayOf(e).date),
		WindowStart: new(tables.MicrosOf(window)),
		ArrivedAt:   new(tables.MicrosOf(e.Arrival)),
	})
	w.rows.Added()
}

func (w *worker) addLate(e *event.Event, missed bool) {
	if w.committed {
		return
	}
	row := tables.Late{
		RunID:       w.runID,
		Fingerprint: spellFingerprint(e),
		Day:         w.dayOf(e).date,
		TenantID:    string(e.Tenant),
		OccurredAt:  tables.MicrosOf(e.Occurred),
		ArrivedAt:   tables.MicrosOf(e.Arrival),
		Missed:      missed,
	}
	if len(e.Readings) == 0 {
		row.EventType = string(e.Trailer)
	} else {
		var first event.Reading
		first.Cut(e.Readings)
		row.EventType = w.meters[first.Meter].EventType
	}
	w.rows.Late = append(w.rows.Late, row)
	w.rows.Added()
}

func (w *worker) addDetail(e *event.Event, window int64, reading *event.Reading) {
	row := w.detailer.Row(e, reading, window, w.dayOf(e).date)
	row.ExpiresOn = tables.DetailExpiry(row.Day, w.today)
	// A worker that has filled one batch of rows will likely fill the next.
	if w.rows.Detail == nil && w.detailed >= tables.BatchRows {
		w.rows.Detail = make([]tables.Detail, 0, tables.BatchRows)
	}
	w.rows.Detail = append(w.rows.Detail, row)
	w.detailed++
	w.rows.Added()
}
