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
	runID     string
	meters    []config.Meter
	rule      *Rule
	calendar  calendar.Calendar
	inRange   calendar.Span
	streaming bool
	backfill  bool
	today     calendar.Day // when the run began

	combiner *aggregate.Combiner
	detailer *aggregate.Detailer
	rows     tables.Batcher
	grouper  grouper
	block    []byte

	// Of the current batch:
	watermark  int64
	settled    bool // its late events have been listed before
	report     *tally.Report
	days       map[int64]*day // by quarter of an hour, which no billing day splits
	lastDay    *day
	lastWindow int64
	discarded  tally.Counts
	sightings  []byte // for state
	readings   int64  // for the report
	detailed   int    // rows of detail
	_          parcel.Apart
}

type day struct {
	*tally.Day
	date     calendar.Day
	quarter  int64
	lastFile uint32
}

func newWorker(j *job.Job, c *config.Config, combiner *aggregate.Combiner) *worker {
	return &worker{
		runID: j.RunID, meters: c.Meters, rule: NewRule(c), calendar: c.Calendar(), inRange: j.Range, streaming: j.Streaming(),
		backfill: j.Kind == tables.Backfill,
		today:    calendar.DayOf(time.Unix(0, j.Now).UTC()),
		combiner: combiner, detailer: aggregate.NewDetailer(j, c), days: map[int64]*day{},
	}
}

func (w *worker) begin(watermark int64, settled bool, send func(tables.Batch)) {
	w.watermark, w.settled, w.rows.Send, w.report = watermark, settled, send, tally.NewReport("")
	w.lastDay = nil
	w.lastWindow = 0
	w.sightings = w.sightings[:0]
	w.detailed = 0
	clear(w.days)
}

// end sends what is left of a batch, and returns its report.
func (w *worker) end() *tally.Report {
	w.rows.Flush()
	w.report.Readings, w.readings = w.readings, 0
	return w.report
}

// process takes whole buckets. A stream passes its memory of earlier batches.
func (w *worker) process(block event.Packed, seen *memory) {
	w.grouper.each(block, func(deliveries []event.Event) {
		switch e := &deliveries[0]; {
		case seen != nil:
			w.processFast(deliveries, seen.bucketOf(e.Fingerprint))
		case len(deliveries) == 1 && e.Kind == event.Original: // nearly all, and nothing to judge
			w.countFinal(e, w.classOfWinner(e))
		default:
			w.processFinal(deliveries)
		}
	})
}

func (w *worker) processFast(deliveries []event.Event, known map[event.Fingerprint]sighting) {
	fingerprint := deliveries[0].Fingerprint
	fates, last := w.rule.fast(deliveries, known[fingerprint])
	if last.arrival != 0 {
		known[fingerprint], w.sightings = last, last.append(w.sightings, fingerprint)
	}
	for i, fate := range fates {
		e := &deliveries[i]
		if fate == Corrected {
			w.report.Undated.Corrected++ // corrections change final numbers only
			continue
		}
		e.Missed = e.Missed || w.watermark >= w.calendar.Closes(w.calendar.WindowStart(e.Occurred))
		switch counts, class := w.countsOf(e), w.classOfWinner(e); {
		case fate != Won:
			fate.count(counts)
		case class == aggregate.Late:
			counts.Late++
			w.addLate(e, false)
		case class == aggregate.Missed:
			counts.Missed++
			w.addLate(e, true)
		default:
			w.meter(e, class, counts)
		}
	}
}

// processFinal also works out what a stream should have made of each delivery, so that a reconcile
// can prove why fast numbers differ.
func (w *worker) processFinal(deliveries []event.Event) {
	verdicts := w.rule.Judge(deliveries)
	newest := &deliveries[len(deliveries)-1]
	if w.backfill && newest.Kind != event.Original {
		w.reportCorrections(deliveries)
	}
	for i, v := range verdicts {
		e := &deliveries[i]
		class := w.classOf(&deliveries[i], v)
		switch {
		case e.Kind == event.Void:
			w.report.Undated.Corrected++
		case v.Final == Won:
			w.countFinal(e, class)
		default:
			v.Final.count(w.countsOf(e))
		}
		if class >= aggregate.FastOnly && w.inRange.Contains(e.Occurred) {
			w.combine(e, class)
		}
		if newest.Kind != event.Original && e.Dated() {
			w.dayOf(e).dependOn(newest.File)
		} else if i > 0 && e.Dated() && e.Arrival-deliveries[i-1].Arrival <= w.rule.finalHorizon {
			w.dayOf(e).dependOn(deliveries[i-1].File)
		}
	}
}

// classOfWinner says whether a stream counts an original that wins there, and else why not.
func (w *worker) classOfWinner(e *event.Event) aggregate.Class {
	switch {
	case e.Arrival >= w.calendar.Closes(w.calendar.WindowStart(e.Occurred)):
		return aggregate.Late
	case e.Missed:
		return aggregate.Missed
	}
	return aggregate.Plain
}

func (w *worker) classOf(e *event.Event, v Verdict) aggregate.Class {
	causes := [...]aggregate.Class{Duplicate: aggregate.Duplicate, Conflict: aggregate.Conflict, Corrected: aggregate.Corrected}
	switch {
	case v.Fast != Won:
		return causes[v.Fast]
	case v.Final == Won || w.classOfWinner(e) != aggregate.Plain:
		return w.classOfWinner(e)
	case v.Forgotten && v.Final != Corrected:
		return aggregate.FastOnly + aggregate.Duplicate
	}
	return aggregate.FastOnly + causes[v.Final]
}

func (w *worker) countFinal(e *event.Event, class aggregate.Class) {
	if counts := w.countsOf(e); counts != &w.discarded {
		w.meter(e, class, counts)
	}
}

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
		w.lastWindow = window
		w.report.Windows[window] = true
	case !w.report.Windows[window]:
		w.report.Windows[window] = false
	}
}

// meter counts an event that has won against all other deliveries of its identity.
func (w *worker) meter(e *event.Event, class aggregate.Class, counts *tally.Counts) {
	window := w.calendar.WindowStart(e.Occurred)
	disposition := &counts.Unmatched
	for rest := e.Readings; len(rest) > 0; { // EachReading would cost a call for each
		var reading event.Reading
		switch rest = reading.Cut(rest); reading.Outcome {
		case event.Measured:
			disposition = &counts.Counted
			w.readings++
			w.combiner.Add(window, class, e, &reading)
			if len(w.meters[reading.Meter].Detail) > 0 {
				w.addDetail(e, window, &reading)
			}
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
