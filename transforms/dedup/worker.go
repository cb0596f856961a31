package dedup

import (
	"fmt"
	"math"
	"slices"
	"time"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/aggregate"
)

// worker deduplicates blocks of events on one core, gives each record its disposition, and hands
// the readings of those that count to the first stage of aggregation.
type worker struct {
	runID     string
	meters    []config.Meter
	anyLatest bool
	calendar  calendar.Calendar
	inRange   calendar.Span
	horizon   int64
	streaming bool

	combiner *aggregate.Combiner
	rows     tables.Batcher
	grouper  grouper
	block    []byte
	hashed   []byte

	// Of the current batch:
	watermark  int64
	settled    bool // its late events have been listed before
	report     *tally.Report
	days       map[int64]*day // by quarter of an hour, which no billing day splits
	lastDay    *day
	lastWindow int64
	discarded  tally.Counts
	sightings  []byte // for state
}

type day struct {
	*tally.Day
	date     calendar.Day
	quarter  int64
	lastFile uint32
}

func newWorker(j *job.Job, c *config.Config, spool *aggregate.Spool) *worker {
	w := &worker{
		runID: j.RunID, meters: c.Meters, calendar: c.Calendar(), inRange: j.Range, streaming: j.Streaming(),
		horizon: int64(c.Dedup.FinalHorizon), combiner: spool.NewCombiner(), days: map[int64]*day{},
	}
	if w.streaming {
		w.horizon = int64(c.Dedup.FastHorizon)
	}
	w.anyLatest = slices.ContainsFunc(c.Meters, func(m config.Meter) bool { return m.Aggregation == config.Latest })
	return w
}

func (w *worker) isLatest(meter int) bool { return w.meters[meter].Aggregation == config.Latest }

func (w *worker) begin(watermark int64, settled bool, send func(tables.Batch)) {
	w.watermark, w.settled, w.rows.Send, w.report = watermark, settled, send, tally.NewReport("")
	w.lastDay, w.lastWindow, w.sightings = nil, 0, w.sightings[:0]
	clear(w.days)
}

// process takes whole buckets. A stream passes its memory of earlier batches.
func (w *worker) process(block event.Packed, seen *memory) {
	w.grouper.each(block, func(deliveries []event.Event) {
		switch e := &deliveries[0]; {
		case seen != nil:
			known := seen.bucketOf(e.Fingerprint)
			if last := w.judge(deliveries, known[e.Fingerprint]); last.arrival != 0 {
				known[e.Fingerprint] = last
				w.sightings = last.append(w.sightings, e.Fingerprint)
			}
		case len(deliveries) == 1 && e.Kind == event.Original: // nearly all, and nothing to judge
			w.win(e)
		default:
			w.judge(deliveries, sighting{})
		}
	})
}

func (w *worker) dayOf(e *event.Event) *day {
	quarter := e.Occurred / int64(15*time.Minute)
	if w.lastDay == nil || w.lastDay.quarter != quarter {
		if w.lastDay = w.days[quarter]; w.lastDay == nil {
			date := w.calendar.Day(e.Occurred)
			w.lastDay = &day{Day: w.report.Day(date), date: date, quarter: quarter, lastFile: math.MaxUint32}
			w.days[quarter] = w.lastDay
		}
	}
	return w.lastDay
}

func (d *day) dependOn(file uint32) {
	if file != d.lastFile {
		d.lastFile, d.Files[file] = file, true
	}
}

// countsOf returns the counts in which to dispose of a record. One that is out of range is disposed
// of here, and gets counts that nobody reads.
func (w *worker) countsOf(e *event.Event) *tally.Counts {
	d := w.dayOf(e)
	d.dependOn(e.File)
	if !w.inRange.Contains(e.Occurred) {
		d.Counts.OutOfRange++
		return &w.discarded
	}
	if w.streaming {
		w.touch(e)
	}
	return &d.Counts
}

func (w *worker) touch(e *event.Event) {
	switch window := w.calendar.WindowStart(e.Occurred); {
	case window == w.lastWindow:
	case e.Arrival < w.calendar.Closes(window):
		w.lastWindow, w.report.Windows[window] = window, true
	case !w.report.Windows[window]:
		w.report.Windows[window] = false
	}
}

// win meters an event that has won against all other deliveries of its identity.
func (w *worker) win(e *event.Event) {
	counts, window := w.countsOf(e), w.calendar.WindowStart(e.Occurred)
	late := e.Arrival >= w.calendar.Closes(window)
	switch {
	case counts == &w.discarded:
	case w.streaming && late:
		counts.Late++
		w.addLate(e, false)
	case w.streaming && w.watermark >= w.calendar.Closes(window):
		counts.Missed++
		w.addLate(e, true)
	default:
		w.meter(e, window, late, counts)
	}
}

func (w *worker) meter(e *event.Event, window int64, late bool, counts *tally.Counts) {
	disposition := &counts.Unmatched
	for rest := e.Readings; len(rest) > 0; {
		var reading event.Reading
		switch reading, rest = event.CutReading(rest); reading.Outcome {
		case event.Measured:
			disposition = &counts.Counted
			w.report.Readings++
			w.combiner.Add(window, late, e, &reading)
		case event.Absent:
			tally.Increase(&counts.Skipped, w.meters[reading.Meter].Slug, 1)
		case event.Unreadable:
			if disposition != &counts.Counted {
				disposition = &counts.Rejected
			}
			tally.Increase(&counts.Unreadable, w.meters[reading.Meter].Slug, 1)
			w.addReject(e, window, &reading)
		}
	}
	*disposition++
}

func nameOf(e *event.Event) string {
	return fmt.Sprintf("%016x%016x", e.Fingerprint.Hi, e.Fingerprint.Lo)
}

func (w *worker) addReject(e *event.Event, window int64, reading *event.Reading) {
	origin, slug := event.UnpackOrigin(e.Trailer), w.meters[reading.Meter].Slug
	w.report.Reject("meter "+slug+": "+string(reading.Group), tally.Reason{Count: 1, Example: origin.Source + ", " + origin.Position + ": " + string(reading.Value)})
	w.rows.Rejects = append(w.rows.Rejects, tables.Reject{
		RunID: w.runID, Key: fmt.Sprint(nameOf(e), " ", e.Arrival), Reason: string(reading.Value), Source: origin.Source, Position: origin.Position, Raw: origin.Raw,
		TenantID: new(string(e.Tenant)), Meter: &slug, Day: new(w.dayOf(e).date), WindowStart: new(tables.MicrosOf(window)), ArrivedAt: new(tables.MicrosOf(e.Arrival)),
	})
	w.rows.Added()
}

func (w *worker) addLate(e *event.Event, missed bool) {
	if w.settled {
		return
	}
	row := tables.Late{
		RunID: w.runID, Fingerprint: nameOf(e), Day: w.dayOf(e).date, TenantID: string(e.Tenant),
		OccurredAt: tables.MicrosOf(e.Occurred), ArrivedAt: tables.MicrosOf(e.Arrival), Missed: missed,
	}
	if len(e.Readings) == 0 {
		row.EventType = string(e.Trailer)
	} else {
		first, _ := event.CutReading(e.Readings)
		row.EventType = w.meters[first.Meter].EventType
	}
	w.rows.Late = append(w.rows.Late, row)
	w.rows.Added()
}
