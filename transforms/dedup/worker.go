package dedup

import (
	"math"
	"time"

	"tallyline/io/parcel"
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
	runID    string
	meters   []config.Meter
	rule     *Rule
	calendar calendar.Calendar
	inRange  calendar.Span
	backfill bool
	today    calendar.Day // when the run began

	combiner *aggregate.Combiner
	detailer *aggregate.Detailer
	rows     tables.Batcher
	grouper  grouper
	block    []byte

	// Of the current batch:
	watermark  int64
	committed  bool // an earlier run has written its rows, so its late events are listed already
	report     *tally.Report
	days       map[int64]*day // by quarter of an hour, which no billing day splits
	lastDay    *day
	lastWindow int64
	sightings  []byte // for state
	readings   int64  // for the report
	detailed   int    // rows of detail
	_          parcel.Apart
}

// day is the report's entry for a billing day, as one of its quarters of an hour finds it.
type day struct {
	*tally.Day
	date     calendar.Day
	quarter  int64
	lastFile uint32
}

func newWorker(j *job.Job, c *config.Config, combiner *aggregate.Combiner) *worker {
	return &worker{
		runID:    j.RunID,
		meters:   c.Meters,
		rule:     NewRule(c),
		calendar: c.Calendar(),
		inRange:  j.Range,
		backfill: j.Kind == tables.Backfill,
		today:    calendar.DayOf(time.Unix(0, j.Now).UTC()),
		combiner: combiner,
		detailer: aggregate.NewDetailer(j, c),
		days:     map[int64]*day{},
	}
}

// begin starts a batch.
func (w *worker) begin(watermark int64, committed bool, send func(tables.Batch)) {
	w.watermark = watermark
	w.committed = committed
	w.rows.Send = send
	w.report = tally.NewReport("")
	w.lastDay = nil
	w.lastWindow = 0
	w.sightings = w.sightings[:0]
	w.detailed = 0
	clear(w.days)
}

// end sends what is left of a batch, and returns its report.
func (w *worker) end() *tally.Report {
	w.rows.Flush()
	w.report.Readings = w.readings
	w.readings = 0
	return w.report
}

// process takes whole buckets. A stream passes its memory of earlier batches.
func (w *worker) process(block event.Packed, seen *memory) {
	w.grouper.each(block, func(deliveries []event.Event) {
		e := &deliveries[0]
		switch {
		case seen != nil:
			w.processFast(deliveries, seen.bucketOf(e.Fingerprint))
		case len(deliveries) == 1 && e.Kind == event.Original: // nearly all, and nothing to judge
			w.countFinal(e, tally.Counted, w.classOfWinner(e))
		default:
			w.processFinal(deliveries)
		}
	})
}

func (w *worker) processFast(deliveries []event.Event, known map[event.Fingerprint]sighting) {
	fingerprint := deliveries[0].Fingerprint
	verdicts, last := w.rule.fast(deliveries, known[fingerprint])
	if last.arrival != 0 {
		known[fingerprint] = last
		w.sightings = last.append(w.sightings, fingerprint)
	}
	for i, verdict := range verdicts {
		e := &deliveries[i]
		closes := w.calendar.Closes(w.calendar.WindowStart(e.Occurred))
		e.Missed = e.Missed || w.watermark >= closes
		disposition := tally.Fast(e, verdict, w.inRange, closes)
		if disposition == tally.Corrected {
			w.report.Undated.Corrected++
			continue
		}
		counts := w.countsOf(e)
		if disposition != tally.OutOfRange {
			w.touch(e)
		}
		switch disposition {
		case tally.Counted:
			disposition = w.meter(e, aggregate.Plain, counts)
		case tally.Late, tally.Missed:
			w.addLate(e, disposition == tally.Missed)
		}
		*counts.Of(disposition)++
	}
}

// processFinal also works out what a stream should have made of each delivery, so that a reconcile
// can prove why fast numbers differ.
func (w *worker) processFinal(deliveries []event.Event) {
	verdicts := w.rule.Judge(deliveries)
	newest := &deliveries[len(deliveries)-1]
	corrected := newest.Kind != event.Original
	if w.backfill && corrected {
		w.reportCorrections(deliveries)
	}
	for i, v := range verdicts {
		e := &deliveries[i]
		class := w.classOf(e, v)
		if e.Kind == event.Void {
			w.report.Undated.Corrected++
		} else {
			w.countFinal(e, v.Final, class)
		}
		if class >= aggregate.FastOnly && w.inRange.Contains(e.Occurred) {
			w.combine(e, class)
		}

		// The delivery's day depends on the file of the delivery that decided its verdict.
		switch {
		case !e.Dated():
		case corrected:
			w.dayOf(e).dependOn(newest.File)
		case i > 0 && e.Arrival-deliveries[i-1].Arrival <= w.rule.finalHorizon:
			w.dayOf(e).dependOn(deliveries[i-1].File)
		}
	}
}

// classes has the class of an event that final numbers count, by its disposition in a stream.
var classes = [tally.DispositionCount]aggregate.Class{
	tally.Counted:   aggregate.Plain,
	tally.Late:      aggregate.Late,
	tally.Missed:    aggregate.Missed,
	tally.Duplicate: aggregate.Duplicate,
	tally.Conflict:  aggregate.Conflict,
	tally.Corrected: aggregate.Corrected,
}

// classOfWinner says whether a stream counts an original that wins there, and else why not.
func (w *worker) classOfWinner(e *event.Event) aggregate.Class {
	closes := w.calendar.Closes(w.calendar.WindowStart(e.Occurred))
	return classes[tally.Lateness(e, closes)]
}

// classOf says in which of fast and final numbers a delivery counts, and why not in the other.
func (w *worker) classOf(e *event.Event, v Verdict) aggregate.Class {
	if v.Fast != tally.Counted {
		return classes[v.Fast]
	}
	class := w.classOfWinner(e)
	switch {
	case v.Final == tally.Counted || class != aggregate.Plain:
		return class
	case v.Forgotten && v.Final != tally.Corrected:
		return aggregate.FastOnly + aggregate.Duplicate
	}
	return aggregate.FastOnly + classes[v.Final]
}

// countFinal gives an original or an amend its disposition in final numbers.
func (w *worker) countFinal(e *event.Event, verdict tally.Disposition, class aggregate.Class) {
	counts := w.countsOf(e)
	disposition := tally.Final(e, verdict, w.inRange)
	if disposition == tally.Counted {
		disposition = w.meter(e, class, counts)
	}
	*counts.Of(disposition)++
}

// combine aggregates an event that only a stream counts. It adds nothing to the report.
func (w *worker) combine(e *event.Event, class aggregate.Class) {
	for reading := range e.EachReading {
		if reading.Outcome == event.Measured {
			w.combiner.Add(w.calendar.WindowStart(e.Occurred), class, e, &reading)
		}
	}
}

func (w *worker) dayOf(e *event.Event) *day {
	quarter := e.Occurred / int64(15*time.Minute)
	if w.lastDay == nil || w.lastDay.quarter != quarter {
		w.lastDay = w.days[quarter]
		if w.lastDay == nil {
			date := w.calendar.Day(e.Occurred)
			w.lastDay = &day{Day: w.report.Day(date), date: date, quarter: quarter, lastFile: math.MaxUint32}
			w.days[quarter] = w.lastDay
		}
	}
	return w.lastDay
}

func (d *day) dependOn(file uint32) {
	if file != d.lastFile {
		d.lastFile = file
		d.Files[file] = true
	}
}

// countsOf returns the counts of an event's day, and notes that the day depends on the event's file.
func (w *worker) countsOf(e *event.Event) *tally.Counts {
	d := w.dayOf(e)
	d.dependOn(e.File)
	return &d.Counts
}

// touch notes that a stream has had a record of the event's window, and whether any was on time.
func (w *worker) touch(e *event.Event) {
	window := w.calendar.WindowStart(e.Occurred)
	switch {
	case window == w.lastWindow:
	case e.Arrival < w.calendar.Closes(window):
		w.lastWindow = window
		w.report.Windows[window] = true
	case !w.report.Windows[window]:
		w.report.Windows[window] = false
	}
}

// meter aggregates the readings of an event that nothing else has ruled out, and returns its
// disposition.
func (w *worker) meter(e *event.Event, class aggregate.Class, counts *tally.Counts) tally.Disposition {
	window := w.calendar.WindowStart(e.Occurred)
	disposition := tally.Unmatched
	for rest := e.Readings; len(rest) > 0; { // EachReading would cost a call for each
		var reading event.Reading
		rest = reading.Cut(rest)
		disposition = disposition.With(reading.Outcome)
		switch reading.Outcome {
		case event.Measured:
			w.readings++
			w.combiner.Add(window, class, e, &reading)
			if len(w.meters[reading.Meter].Detail) > 0 {
				w.addDetail(e, window, &reading)
			}
		case event.Absent:
			tally.Increase(&counts.Skipped, w.meters[reading.Meter].Slug, 1)
		case event.Unreadable:
			tally.Increase(&counts.Unreadable, w.meters[reading.Meter].Slug, 1)
			w.addReject(e, window, &reading)
		}
	}
	return disposition
}
