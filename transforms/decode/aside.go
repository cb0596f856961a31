package decode

import (
	"fmt"
	"slices"

	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/event"
	"tallyline/schemas/job"
	"tallyline/schemas/tally"
	"tallyline/schemas/wire"
)

// asideRules decides which records a backfill sets aside. See job.Aside.
type asideRules struct {
	*job.Aside
	held map[uint64]job.PrunedIdentity // by half of the fingerprint
	seen map[fileDay]int64             // the number of the last record that an earlier run has read
}

type fileDay struct {
	file uint32
	day  calendar.Day
}

// newAsideRules returns nil if nothing is to be set aside.
func newAsideRules(aside *job.Aside) *asideRules {
	if aside == nil {
		return nil
	}
	rules := &asideRules{Aside: aside, held: map[uint64]job.PrunedIdentity{}, seen: map[fileDay]int64{}}
	for _, held := range aside.Pruned {
		rules.held[uint64(held.Identity)] = held
	}
	for _, seen := range aside.Seen {
		rules.seen[fileDay{uint32(seen.File), seen.Day}] = seen.UpTo
	}
	return rules
}

// setAside rejects the last record if it has to wait for files, and reports whether it did.
func (w *Worker) setAside(record *files.Record, source string) bool {
	d := w.decoder
	e := &d.Event
	var day calendar.Day
	if e.Dated() {
		day = d.calendar.Day(e.Occurred)
	}
	unseen := record.Number() > w.aside.seen[fileDay{e.File, day}]
	held, isHeld := w.aside.held[e.Fingerprint.Hi]
	isHeld = isHeld && (e.Kind != event.Original || held.Arrivals.Contains(e.Arrival))
	onKeptDay := e.Dated() && w.aside.Windows.Contains(e.Occurred)
	switch {
	case !slices.Contains(w.aside.Types, d.EventType()): // it changes no number
		return false
	case onKeptDay && unseen:
		reason := fmt.Sprintf("set aside: %s was computed from files that no longer exist; "+
			"restore them, and backfill", day)
		w.addReject(w.rejectOf(record, source, reason))
		w.Report.Aside[e.File] = w.Report.Aside[e.File].Plus(tally.Aside{Records: 1})
	case !onKeptDay && isHeld && (unseen || slices.Contains(held.Again, e.Arrival)):
		row := w.rejectOf(record, source, "set aside: it may repeat or correct an event of a day whose "+
			"files no longer exist; restore them, and backfill")
		row.Key = tally.WaitingKey(e.Fingerprint.Hi, e.Arrival)
		w.addReject(row)
		w.Report.Aside[e.File] = w.Report.Aside[e.File].Plus(tally.Aside{Records: 1, ByIdentity: 1})
	default:
		return false
	}
	return true
}

// voidTrailer packs where a void stands, since only dedup can tell whether it has to be listed.
func voidTrailer(record *files.Record, source string) []byte {
	return OriginOf(record, source).Append(wire.AppendUint(nil, uint64(record.Number())))
}
