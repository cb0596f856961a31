package dedup

import (
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/event"
	"tallyline/schemas/tally"
	"tallyline/schemas/wire"
)

// OnlyVoids reports whether the deliveries of an identity have nothing for its voids to remove. Those
// then wait among the rejects, unless they have met their event in files that were not read this time.
func OnlyVoids(deliveries []event.Event) bool {
	return !slices.ContainsFunc(deliveries, func(e event.Event) bool { return e.Kind != event.Void })
}

// reportCorrections takes the sorted deliveries of an identity that has been corrected. Whether a
// correction waits depends on earlier runs, so the program that launched the job decides that.
func (w *worker) reportCorrections(deliveries []event.Event) {
	newest := &deliveries[len(deliveries)-1]
	onlyVoids := OnlyVoids(deliveries)
	for i := range deliveries {
		e := &deliveries[i]
		switch {
		case onlyVoids:
			w.addCorrection(e, 0, voidOf(e))
		case deliveries[0].Kind != event.Original:
			w.addCorrection(e, 0, nil)
		case e.Kind != event.Void && (!newest.Dated() || w.dayOf(e).date != w.dayOf(newest).date):
			w.addCorrection(newest, w.dayOf(e).date, nil)
		}
	}
	if newest.Kind == event.Amend && deliveries[0].Kind != event.Original {
		w.report.Orphans++
	}
}

func (w *worker) addCorrection(e *event.Event, target calendar.Day, void *tally.Void) {
	w.report.Corrections = append(w.report.Corrections, tally.Correction{
		Identity: e.Fingerprint.Hi, File: e.File, Arrival: e.Arrival, Target: target, Void: void,
	})
}

func voidOf(e *event.Event) *tally.Void {
	number, origin := wire.CutUint(e.Trailer)
	void := &tally.Void{Number: int64(number), Origin: event.UnpackOrigin(origin), Tenant: string(e.Tenant)}
	if e.Dated() {
		void.Occurred = e.Occurred
	}
	return void
}
