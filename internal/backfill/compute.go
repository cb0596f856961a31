package backfill

import (
	"context"
	"errors"
	"maps"
	"slices"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/io/notice"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/decode"
)

// computation runs a backfill's pipeline, and decides which of the results to publish. Nearly always
// one reading does. It reads again if that shows other files to matter, or records to set aside.
type computation struct {
	run     *run.Run
	request *claims.Backfill
	given   run.Input // by the user
	in      run.Input // to be read

	published     []tables.Source // by earlier backfills
	hints         files.Hints
	growth        growth
	digests       map[string]string // by path, at the last reading
	waiting       waitingRecords
	held          holds
	archived      bool
	acceptRetries bool
	reindexed     bool
	incomplete    []calendar.Day
}

func newComputation(r *run.Run, request *claims.Backfill, in run.Input) *computation {
	published := run.PublishedSources(r.Before)
	hints := decode.NewDecoder(r.Config, r.Now()).Hints()
	return &computation{
		run: r, request: request, given: in, in: in, published: published, hints: hints,
		growth:  growth{Backfill: request, published: published, hints: hints, checked: map[string]bool{}},
		digests: map[string]string{}, held: holds{},
	}
}

// computed is the outcome, beside the run's report.
type computed struct {
	*claims.Plan
	in      run.Input
	sources []tables.Source
	voids   []tally.Correction // that wait for their event
}

func (c *computation) compute(ctx context.Context) (_ *computed, err error) {
	r, b := c.run, c.request
	c.waiting, err = loadWaiting(ctx, r.Warehouse, c.published)
	if err != nil {
		return nil, err
	}
	c.in.Files, err = c.narrow(ctx)
	if err != nil {
		return nil, err
	}
	c.archived = b.Whole != nil
	r.Job.Range.To = b.Closed
	if !b.Range.Empty() {
		r.Job.Range = r.Job.Range.Intersect(b.Range)
	}
	for {
		if err := c.read(ctx); err != nil {
			return nil, err
		}
		plan, refusal := b.Plan()
		if plan == nil {
			return nil, refusal
		}
		seen := newSeenRecords(b, c.in.Files, r.Sources(c.in), c.published, c.hints)
		again, err := c.reconsider(ctx, plan, seen)
		switch {
		case err != nil:
			return nil, err
		case !again && refusal != nil:
			return nil, refusal
		case !again:
			return c.finish(plan, seen)
		}
		r.Report = tally.NewReport("")
		if err := errors.Join(blob.RemoveAll(r.Folder("")), r.MakeFolders()); err != nil {
			return nil, err
		}
	}
}

// read runs the pipeline, and tells the request which files each day needs.
func (c *computation) read(ctx context.Context) (err error) {
	r, b := c.run, c.request
	c.in.Files, err = backfillOverlap(ctx, r, c.in.Files, b, b.MayDrop)
	if err != nil {
		return err
	}
	if err := r.Meter(ctx, c.in.Files); err != nil {
		return err
	}
	sources := r.Sources(c.in)
	c.forgetChanged(sources)
	for day, found := range r.Report.Days {
		for file := range found.Files {
			b.Need(day, sources[file].Digest, sources[file].Source)
		}
	}
	for i, source := range sources {
		b.SetAside[source.Digest] = r.Report.Aside[uint32(i)].Records
	}
	return c.locate(ctx, c.in, sources)
}

// forgetChanged allows for a file that is written to between two readings. Only the last counts.
func (c *computation) forgetChanged(sources []tables.Source) {
	for _, source := range sources {
		last := c.digests[source.Path]
		if last != "" && last != source.Digest {
			c.request.Forget(last)
		}
		c.digests[source.Path] = source.Digest
	}
}

// locate tells the request which of the earlier files it was given, and which no longer exist.
func (c *computation) locate(ctx context.Context, in run.Input, sources []tables.Source) (err error) {
	if err := c.growth.find(in, sources); err != nil {
		return err
	}
	needEarlierDays(c.request, sources)
	identities := identityLookup{warehouse: c.run.Warehouse, outputs: c.run.Report.Outputs}
	c.request.Gone, err = goneFiles(ctx, c.request, c.published, sources, identities)
	return err
}

// reconsider prepares another reading, and reports whether one is needed.
func (c *computation) reconsider(ctx context.Context, plan *claims.Plan, seen *seenRecords) (bool, error) {
	r, b := c.run, c.request
	relatives, err := findRelatives(ctx, r, c.in, b, plan, len(c.waiting) > 0)
	if err != nil {
		return false, err
	}
	wider := widen(r, relatives, b, seen.sources)
	if len(wider.files) > 0 {
		c.widen(wider, plan)
		return true, nil
	}
	aside, err := c.aside(plan, seen, wider.lost)
	if err != nil {
		return false, err
	}
	if !sameRules(aside, r.Job.Aside) {
		r.Job.Aside = aside
		return true, nil
	}
	if c.archived && !c.reindexed && len(plan.Stale) > 0 && c.setsOthersAside(seen.sources) {
		return true, c.reindex(ctx)
	}
	return false, nil
}

func (c *computation) widen(wider widening, plan *claims.Plan) {
	b := c.request
	if !c.archived { // the added files are no reason to compute their other days
		if b.Whole == nil {
			b.Whole = map[calendar.Day]bool{}
			wider.whole = slices.AppendSeq(wider.whole, maps.Keys(plan.Days))
		}
		for _, day := range wider.whole {
			b.Whole[day] = true
		}
	}
	wider.announce()
	c.addFiles(wider.files)
}

// addFiles keeps the order of those that were read. What to set aside is not yet known for the new ones.
func (c *computation) addFiles(more []files.File) {
	c.in.Files = slices.Concat(c.in.Files, more)
	c.run.Job.Aside = nil
}

// aside returns what the run has to set aside, given the relatives that it could not find.
func (c *computation) aside(plan *claims.Plan, seen *seenRecords, lost []relative) (*job.Aside, error) {
	b := c.request
	if b.MayDrop && len(lost) > 0 {
		notice.Printf("Computing without %s, whose events these files repeat or correct. "+
			"Such an event may count twice.", claims.Listed(namesOf(lost), 3))
	}
	if !b.MayDrop {
		c.held.addRelatives(lost)
	}
	c.held.addCorrections(c.run.Report.Corrections, plan, seen, !b.MayDrop && lacksArchive(b))
	return asideFor(b, plan, c.held, c.waiting, seen)
}

// setsOthersAside reports whether some file has another number of records set aside than it last had.
func (c *computation) setsOthersAside(sources []tables.Source) bool {
	last := lastReadings(c.published)
	return slices.ContainsFunc(sources, func(source tables.Source) bool {
		before, known := last[source.Digest]
		return known && before.RecordsSetAside() != source.RecordsSetAside()
	})
}

// reindex adds an archive's files for the days that those records change, which its index could not foresee.
func (c *computation) reindex(ctx context.Context) error {
	whole := c.request.Whole
	c.reindexed, c.request.Whole = true, nil
	needed, err := c.narrow(ctx)
	if err != nil {
		return err
	}
	maps.Copy(c.request.Whole, whole)
	read := map[string]bool{}
	for _, file := range c.in.Files {
		read[file.Path] = true
	}
	c.addFiles(slices.DeleteFunc(needed, func(file files.File) bool { return read[file.Path] }))
	return nil
}

// finish moves the voids that still wait from the corrected records to the rejected ones.
func (c *computation) finish(plan *claims.Plan, seen *seenRecords) (*computed, error) {
	r, b := c.run, c.request
	sources := seen.sources
	read := map[string]bool{}
	for i := range sources {
		sources[i].Extends = b.Versions.Spell(sources[i].Digest)
		b.Versions.Include(read, sources[i].Digest)
	}
	readAll := !slices.ContainsFunc(claims.Behind(r.Before), func(s tables.DaySource) bool { return !read[s.Digest] })
	voids, err := waitingVoids(r.Report.Corrections, c.waiting, seen, readAll)
	if err != nil || len(voids) == 0 {
		return &computed{Plan: plan, in: c.in, sources: sources}, err
	}
	for _, void := range voids {
		source := &sources[void.File]
		if source.Waiting == nil {
			source.Waiting = new(int64)
		}
		*source.Waiting++
	}
	r.Report.Undated.Corrected -= int64(len(voids))
	r.Report.Undated.Rejected += int64(len(voids))
	path, err := rowfile.Write(r.Job.Output, tables.RejectRows, waitingRows(voids, r.Row.RunID, r.Config.Calendar()))
	r.Report.Outputs = append(r.Report.Outputs, tally.Output{Table: tables.RejectRows.Name, Path: path})
	return &computed{Plan: plan, in: c.in, sources: sources, voids: voids}, err
}
