package clear

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/io/notice"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
	"tallyline/transforms/clear/intake"
)

// Feeder is the half of a change stream's source that runs in the launching program. It makes ticks of the
// archive's segments, one at a time, each with what is stored of the documents and parties that it touches.
type Feeder struct {
	// Next is the first segment that no tick has had.
	Next int64
	// Stamp is that of the segment before.
	Stamp string
	// SkipTo is the segment before which the user accepts that some are gone.
	SkipTo int64

	job    *job.Job
	terms  *Terms
	reader *intake.Reader
	cursor *archive.Cursor
	index  *Index
	judge  *judge

	// behind has the parties that still stand as of terms.Cleared. Each tick takes some from the queue.
	behind map[string]bool
	queue  []string

	ticks, lastSegment int64
}

// NewFeeder takes an index that has all of the warehouse's documents, and what its Behind returned.
func NewFeeder(j *job.Job, terms *Terms, a *archive.Archive, x *Index, behind map[string]bool) *Feeder {
	return &Feeder{
		Next: j.Live.First, lastSegment: j.Live.First, job: j, terms: terms, reader: terms.NewReader(), cursor: a.NewCursor(),
		index: x, judge: x.newJudge(terms), behind: behind, queue: slices.Sorted(maps.Keys(behind)),
	}
}

// Behind returns how many parties have yet to be cleared as of the terms' day.
func (f *Feeder) Behind() int { return len(f.behind) }

// Cleared returns the day as of which all parties are cleared, or later.
func (f *Feeder) Cleared() calendar.Day {
	if len(f.behind) > 0 {
		return f.terms.Cleared
	}
	return f.terms.AsOf
}

const (
	// tickChanges bounds the backlog that is settled at once.
	tickChanges = 200_000
	// tickBytes is the size of documents, some 250,000, up to which a tick takes on parties that are behind. The next change waits for that.
	tickBytes = 6 << 20
	// idleSegments is how many empty segments may pass without a tick, which records progress.
	idleSegments = 300
)

// Feed sends segments from Next up to at most head through the pipeline. It returns the report of
// that tick, whose files the caller must publish before any other call, or nil if the segments were not worth one.
func (f *Feeder) Feed(ctx context.Context, head int64) (*Report, error) {
	t := new(turn)
	report := NewReport()
	terms := f.terms.Pack()
	var edits []edit
	err := withCrew(f.job, terms, "changes", 0, collect(&t.Versions), func(c *crew) (err error) {
		edits, err = f.routeChanges(ctx, c.hands[0], head)
		return err
	})
	if err = cmp.Or(err, report.Collect(f.job)); err != nil || report.Changes.Read == 0 && len(f.behind) == 0 && f.Next < f.lastSegment+idleSegments {
		return nil, unmarked(err)
	}
	f.ticks = f.ticks + 1
	f.lastSegment = f.Next
	t.Segment = f.Next - 1
	err = withCrew(f.job, terms, "parties", 0, collect(&t.Parties), func(c *crew) error { return f.routeParties(c.hands[0], edits) })
	if err == nil {
		err = t.run(ctx, f.job, f.ticks)
	}
	if err != nil {
		return nil, unmarked(err)
	}
	f.index.apply(f.judge, edits)
	return report, report.Collect(f.job)
}

func unmarked(err error) error {
	if err == nil {
		return nil
	}
	return job.Cause(err)
}

// routeChanges routes the new versions, and the stored ones of their documents.
func (f *Feeder) routeChanges(ctx context.Context, h *hand, head int64) ([]edit, error) {
	defer f.cursor.Close()
	fresh := arrivals{}
	to := &receiver{rows: h.rows, source: f.job.Live.Archive, mapping: f.terms.Mapping, accept: fresh.add}
	for f.Next <= head && h.report.Changes.Read < tickChanges {
		var segment archive.Segment
		var messages *files.Reader
		err := notice.Retry(ctx, "read the archive", func() (err error) {
			segment, messages, err = f.cursor.Read(f.Next)
			return err
		})
		if err == nil {
			err = messages.Each(func(chunk *files.Chunk) error { return f.reader.Read(chunk, segment.Newest/1000, to) })
		}
		if err != nil {
			return nil, err
		}
		if segment.Number > f.Next {
			if segment.Number > f.SkipTo {
				return nil, fmt.Errorf("the archive lacks the segments %d to %d, which this warehouse has not settled; "+
					"restore them from a copy, or settle a new export with --input and then add --skip-to %d",
					f.Next, segment.Number-1, segment.Number)
			}
			f.lastSegment = -idleSegments // so that a tick records the skip
		}
		f.Next = segment.Number + 1
		f.Stamp = segment.Stamp()
	}
	f.reader.Tombstones.Flush(func(string) intake.Receiver { return to })
	edits, err := f.index.edits(f.judge, fresh)
	for i := range edits {
		h.routeItem(edits[i].key, append(append(h.body[:0], edits[i].stored...), fresh[edits[i].key]...))
	}
	return edits, err
}

// routeParties routes the parties that the edits' documents leave, join or change in, and then some that are behind.
func (f *Feeder) routeParties(h *hand, edits []edit) error {
	sent, size := map[string]bool{"": true}, 0
	send := func(parties []string) error {
		var unsent []string
		for _, party := range parties {
			if sent[party] {
				continue
			}
			stands := f.terms.AsOf
			if f.behind[party] {
				stands = f.terms.Cleared
			}
			h.routeTouched(party, stands)
			delete(f.behind, party)
			sent[party], unsent = true, append(unsent, party)
		}
		return f.index.find(partySlots, unsent, func(party string, body []byte) {
			h.route([]byte(party), body)
			size += len(body)
		})
	}
	var touched []string
	for i := range edits {
		e := &edits[i]
		touched = append(touched, e.before.party, e.after.party)
		if e.before.party != "" {
			h.routeDocument(e.before.party, leavingItem, &e.before.document)
		}
	}
	err := send(touched)
	// One group goes in any case, or the changes of a large party could keep the others behind for ever.
	for first := true; err == nil && len(f.queue) > 0 && (first || size < tickBytes); first = false {
		group := f.queue[:min(len(f.queue), 100)]
		f.queue = f.queue[len(group):]
		err = send(slices.DeleteFunc(group, func(party string) bool { return !f.behind[party] }))
	}
	return err
}
