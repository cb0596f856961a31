package clear

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/io/notice"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
	"tallyline/transforms/clear/diskindex"
	"tallyline/transforms/clear/ledger"
	"tallyline/transforms/clear/mapping"
)

const (
	// tickChanges bounds the backlog that is settled at once.
	tickChanges = 200_000
	// tickBytes is the size of stored documents, some 250,000, up to which a tick takes on parties
	// that are behind. The next change has to wait for those.
	tickBytes = 6 << 20
	// behindGroup is how many of those parties are looked up at once.
	behindGroup = 100
	// idleSegments is how many empty segments may pass without a tick, which records progress.
	idleSegments = 300
)

// Feeder is the half of a change stream's source that runs in the launching program. It makes
// ticks of the archive's segments, one at a time. Each has the new versions, and what the index
// has of the documents and parties that they touch.
type Feeder struct {
	// Next is the first segment that no tick has had.
	Next int64
	// Stamp is that of the segment before.
	Stamp string
	// SkipTo is the segment before which the user accepts that some are gone.
	SkipTo int64

	job    *job.Job
	terms  *ledger.Terms
	reader *mapping.Reader
	cursor *archive.Cursor
	index  *diskindex.Index

	// behind has the parties that still stand as of terms.Cleared. Each tick takes some from the queue.
	behind map[string]bool
	queue  []string

	ticks int64
	// tickDue is the value of Next from which there is a tick even without changes.
	tickDue int64
}

// NewFeeder takes an index that has all of the warehouse's documents, and the parties whose
// standing may differ between the terms' Cleared and AsOf.
func NewFeeder(
	j *job.Job, terms *ledger.Terms, a *archive.Archive, index *diskindex.Index, behind map[string]bool,
) *Feeder {
	return &Feeder{
		Next:    j.Live.First,
		job:     j,
		terms:   terms,
		reader:  terms.NewReader(),
		cursor:  a.NewCursor(),
		index:   index,
		behind:  behind,
		queue:   slices.Sorted(maps.Keys(behind)),
		tickDue: j.Live.First + idleSegments,
	}
}

// Behind returns how many parties have yet to be cleared as of the terms' day.
func (f *Feeder) Behind() int { return len(f.behind) }

// Cleared returns the day that all parties have reached.
func (f *Feeder) Cleared() calendar.Day {
	if len(f.behind) > 0 {
		return f.terms.Cleared
	}
	return f.terms.AsOf
}

// Feed sends segments from Next up to at most head through the pipeline, and returns the report of
// that tick. The caller must publish its files before any other call. The report is nil if the
// segments were not worth a tick.
func (f *Feeder) Feed(ctx context.Context, head int64) (*Report, error) {
	input := newTickInput()
	var edits []diskindex.Edit
	err := runInLauncher(f.job, f.terms, "changes", input.Versions.add, func(w *worker) (err error) {
		edits, err = f.routeVersions(ctx, w, head)
		return err
	})
	if err != nil {
		return nil, err
	}
	report := NewReport()
	if err := report.Collect(f.job); err != nil {
		return nil, err
	}
	if report.Changes.Read == 0 && len(f.behind) == 0 && f.Next < f.tickDue {
		return nil, nil
	}

	f.ticks++
	f.tickDue = f.Next + idleSegments
	input.Segment = f.Next - 1
	err = runInLauncher(f.job, f.terms, "parties", input.Parties.add, func(w *worker) error {
		return f.routeParties(w, edits)
	})
	if err != nil {
		return nil, err
	}
	if err := input.run(ctx, f.job, f.ticks); err != nil {
		return nil, job.Cause(err)
	}
	f.index.Apply(edits)
	return report, report.Collect(f.job)
}

// routeVersions reads segments, and routes their versions with the stored ones of the same documents.
func (f *Feeder) routeVersions(ctx context.Context, w *worker, head int64) ([]diskindex.Edit, error) {
	defer f.cursor.Close()
	arrivals := diskindex.Arrivals{}
	to := &handler{output: w.output, path: f.job.Live.Archive, mapping: f.terms.Mapping, accept: arrivals.Add}
	for f.Next <= head && w.report.Changes.Read < tickChanges {
		if err := f.readSegment(ctx, to); err != nil {
			return nil, err
		}
	}
	f.reader.Tombstones.Flush(func(string) mapping.Handler { return to })
	edits, err := f.index.Edits(arrivals)
	for i := range edits {
		e := &edits[i]
		body := append(w.body[:0], e.Stored...)
		w.routeBody(e.Key, append(body, arrivals[e.Key]...))
	}
	return edits, err
}

// readSegment reads the next segment that the archive has.
func (f *Feeder) readSegment(ctx context.Context, to *handler) error {
	var segment archive.Segment
	var messages *files.Reader
	err := notice.Retry(ctx, "read the archive", func() (err error) {
		segment, messages, err = f.cursor.Read(f.Next)
		return err
	})
	if err != nil {
		return err
	}
	if segment.Number > f.Next {
		if segment.Number > f.SkipTo {
			return fmt.Errorf("the archive lacks the segments %d to %d, which this warehouse has not settled; "+
				"restore them from a copy, or settle a new export with --input and then add --skip-to %d",
				f.Next, segment.Number-1, segment.Number)
		}
		f.tickDue = 0 // so that the next start knows of the skip
	}
	err = messages.Each(func(chunk *files.Chunk) error { return f.reader.Read(chunk, segment.Newest/1000, to) })
	if err != nil {
		return err
	}
	f.Next = segment.Number + 1
	f.Stamp = segment.Stamp()
	return nil
}

// routeParties routes the parties that the edits' documents leave, join or change in, and then
// some that are behind.
func (f *Feeder) routeParties(w *worker, edits []diskindex.Edit) error {
	touched := map[string]bool{}
	for i := range edits {
		before := &edits[i].Before
		if before.Party != "" {
			w.routeDocument(before.Party, ledger.Replaced, &before.Document)
		}
		touched[before.Party] = true
		touched[edits[i].After.Party] = true
	}
	delete(touched, "")
	size, err := f.routeStored(w, slices.Collect(maps.Keys(touched)))
	if err != nil {
		return err
	}
	// One group goes in any case, or the changes of a large party could keep the others behind for ever.
	for len(f.queue) > 0 {
		group := f.queue[:min(len(f.queue), behindGroup)]
		f.queue = f.queue[len(group):]
		group = slices.DeleteFunc(group, func(party string) bool { return !f.behind[party] })
		added, err := f.routeStored(w, group)
		size += added
		if err != nil || size >= tickBytes {
			return err
		}
	}
	return nil
}

// routeStored routes the stored documents of some parties, and returns their size. The parties
// are then no longer behind.
func (f *Feeder) routeStored(w *worker, parties []string) (size int, err error) {
	for _, party := range parties {
		standsAsOf := f.terms.AsOf
		if f.behind[party] {
			standsAsOf = f.terms.Cleared
		}
		w.routeBody(party, ledger.AppendTouched(w.body[:0], standsAsOf))
		delete(f.behind, party)
	}
	err = f.index.Find(diskindex.Parties, parties, func(party string, body []byte) {
		w.route([]byte(party), body)
		size += len(body)
	})
	return size, err
}
