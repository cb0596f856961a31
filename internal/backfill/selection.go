package backfill

import (
	"context"
	"slices"
	"time"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/files"
	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/transforms/index"
)

// narrow lets a backfill of an archive read only the files that matter, by their index. It sets
// what is closed, covered, given and whole in the request, and returns the files to read.
func (c *computation) narrow(ctx context.Context) ([]files.File, error) {
	r := c.run
	in := c.given
	b := c.request
	if !slices.ContainsFunc(in.Files, func(file files.File) bool { return in.ArchiveOf(file) != nil }) {
		return in.Files, nil
	}
	entries := make([]*index.Entry, len(in.Files))
	err := parcel.Share(parcel.Numbers(len(entries)), func(_, i int) (err error) {
		entries[i], err = index.Of(r.Config, time.Unix(0, r.Job.Now), in.ArchiveOf(in.Files[i]), in.Files[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	survey(r, in, entries, b)
	sources := r.Sources(in)
	for i, entry := range entries {
		sources[i].Digest = entry.Digest
	}
	c.forgetChanged(sources)
	if err := c.locate(ctx, in, sources); err != nil {
		return nil, err
	}
	if !b.MayDrop {
		if err := c.held.addPrunedRetries(b, in, entries, c.acceptRetries); err != nil {
			return nil, err
		}
	}
	plan, err := b.Plan()
	if err != nil {
		return nil, err
	}
	b.Whole = map[calendar.Day]bool{}
	for day := range plan.Days {
		b.Whole[day] = true
	}
	windows, err := incompleteWindows(b, archivesOf(in))
	if err != nil {
		return nil, err
	}
	if c.incomplete, err = leaveOutIncomplete(b, windows); err != nil {
		return nil, err
	}
	needed, err := neededFiles(r, entries, b, windows)
	var chosen []files.File
	for i, file := range in.Files {
		if needed[i] {
			chosen = append(chosen, file)
		}
	}
	return chosen, err
}

// survey tells b what the index knows.
func survey(r *run.Run, in run.Input, entries []*index.Entry, b *claims.Backfill) {
	var completed []calendar.Span
	var newest int64
	marks := map[string]int64{}
	for i, entry := range entries {
		b.Given[entry.Digest] = true
		for _, group := range entry.Groups {
			if group.Day != 0 {
				b.Need(group.Day, entry.Digest, files.Label(in.Files[i].Path))
			}
		}
		if a := in.ArchiveOf(in.Files[i]); a != nil && entry.Newest != 0 {
			completed = append(completed, entry.Completes)
			newest = max(newest, entry.Newest)
			marks[a.ID] = max(marks[a.ID], entry.Completes.To)
		}
	}
	for _, mark := range marks {
		b.Closed = min(b.Closed, max(0, r.Config.Calendar().ClosedBefore(mark)))
	}
	b.Covered, r.Row.ArchiveThrough = calendar.Union(completed...), tables.Optional(tables.MicrosOf(newest))
}

// neededFiles returns the files that are new or touch a day to compute, and those that share identities
// with them. A new file may change a day that it does not touch, by a correction or an earlier
// arrival, so such days are computed too.
func neededFiles(r *run.Run, entries []*index.Entry, b *claims.Backfill, incomplete calendar.Spans) (map[int]bool, error) {
	read := digestsFinished(r.Before)
	horizon := time.Duration(r.Config.Dedup.FinalHorizon)
	needed := map[int]bool{}
	dayOf := func(p index.Place) calendar.Day { return entries[p.File].Groups[p.Group].Day }
	asked := func(p index.Place) bool { return !read[entries[p.File].Digest] || b.Whole[dayOf(p)] }
	sharing, err := index.Sharing(entries, asked, horizon)
	if err != nil {
		return nil, err
	}
	grown := false
	for _, p := range sharing {
		day := dayOf(p)
		complete := len(incomplete.Intersect(calendar.Spans{r.Config.Calendar().Span(day)})) == 0
		if day != 0 && b.Range.Empty() && complete {
			b.Whole[day], grown = true, true
		}
	}
	if grown {
		if sharing, err = index.Sharing(entries, asked, horizon); err != nil {
			return nil, err
		}
	}
	for _, p := range sharing {
		needed[p.File] = true
	}
	for file, entry := range entries {
		needed[file] = needed[file] || entry.Records > 0 && !read[entry.Digest]
		for _, group := range entry.Groups {
			needed[file] = needed[file] || b.Whole[group.Day]
		}
	}
	return needed, nil
}

func publishedSourcesOf(r *run.Run) []tables.Source { return run.PublishedSources(r.Before) }

// lastReadings returns the last of those for each digest.
func lastReadings(published []tables.Source) map[string]tables.Source {
	last := map[string]tables.Source{}
	for _, source := range published {
		last[source.Digest] = source
	}
	return last
}

// digestsRead returns the digests of the files that published backfills have read.
func digestsRead(catalog *tables.Catalog) map[string]bool {
	read := map[string]bool{}
	for _, source := range run.PublishedSources(catalog) {
		read[source.Digest] = true
	}
	return read
}

// digestsFinished leaves out those that a run has to treat as new: a stale day waits for them, or
// some of their records wait for others.
func digestsFinished(catalog *tables.Catalog) map[string]bool {
	settled := map[string]bool{}
	for digest, source := range lastReadings(run.PublishedSources(catalog)) {
		settled[digest] = source.Waiting == nil
	}
	for _, source := range claims.Awaited(catalog) {
		settled[source.Digest] = false
	}
	return settled
}
