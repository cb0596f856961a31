package decode

import (
	"time"

	"tallyline/io/files"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// Worker decodes chunks and accounts for their records: each becomes an event or a reject.
// It is not safe for concurrent use.
type Worker struct {
	Report *tally.Report

	decoder *Decoder
	runID   string
	packer  Packer
	rejects tables.Batcher
	packed  []byte
	sampler sampler
	notes   *identityNotes // nil unless the run keeps identities
	aside   *asideRules    // nil unless it sets records aside

	rejectsInARow int
	lastReason    string
}

// NewWorker returns a worker that gives events to packer and rejects to send.
func NewWorker(c *config.Config, runID string, now time.Time, packer Packer, send func(tables.Batch)) *Worker {
	return &Worker{
		Report:  tally.NewReport(""),
		decoder: NewDecoder(c, now),
		runID:   runID,
		packer:  packer,
		rejects: tables.Batcher{Send: send},
	}
}

// Begin starts a new report, and moves the present.
func (w *Worker) Begin(id string, now int64) {
	w.Report = tally.NewReport(id)
	w.decoder.now = now
}

// Decode takes one chunk of the file with the given index.
func (w *Worker) Decode(chunk *files.Chunk, file uint32, ordinals *Ordinals) error {
	d := w.decoder
	noting := w.notes != nil && chunk.Segment.Number == 0
	if noting {
		w.notes.begin(files.Label(chunk.Source))
	}
	return d.Each(chunk, ordinals, func(record *files.Record, fault *Fault) error {
		w.Report.Undated.Read++
		if fault != nil {
			w.reject(record, chunk.Source, fault)
			return nil
		}
		w.rejectsInARow = 0
		if d.overlap != nil && d.IsReplaced() {
			d.countReplaced(w.Report)
			return nil
		}
		d.planned.identities |= 1 << d.identity
		d.Event.File = file
		if noting {
			w.notes.add(&d.Event)
		}
		if w.aside != nil && w.setAside(record, chunk.Source) {
			return nil
		}
		if w.notes != nil { // in a backfill
			w.sampler.add(d)
			if d.Event.Kind == event.Void {
				d.Event.Trailer = voidTrailer(record, chunk.Source)
			}
		}
		w.packed = d.Event.Append(w.packed[:0])
		return w.packer.Add(w.packed)
	})
}

// Flush sends all events and rejects that have gathered, and completes the report.
func (w *Worker) Flush() error {
	w.rejects.Flush()
	if w.notes != nil {
		w.notes.begin("")
	}
	for eventType, planned := range w.decoder.inputs[0].plan.types {
		for kind, name := range identityNames {
			if planned.identities>>kind&1 == 1 && len(planned.meters) > 0 {
				w.Report.Identify(eventType, name)
			}
		}
	}
	w.Report.TypeNotes = append(w.Report.TypeNotes, w.sampler.take()...)
	return w.packer.Flush()
}
