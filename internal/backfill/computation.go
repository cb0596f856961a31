package backfill

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"tallyline/internal/claims"
	"tallyline/internal/overlap"
	"tallyline/internal/run"
	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/io/notice"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/decode"
)

// computation reads a backfill's files until it knows what to publish.
type computation struct {
	run     *run.Run
	options Options
	request *claims.Backfill
	history *history
	hints   files.Hints
	growth  *growthFinder

	in      run.Input         // the files to read, which may be fewer or more than were given
	digests map[string]string // by path, at the last reading
	waiting waitingRecords
	held    prunedIdentities

	archived   bool           // the files were chosen by an archive's index
	reselected bool           // and chosen again, which is done once at most
	incomplete []calendar.Day // see archive_incomplete.go
}

// result is what a computation found, beside the run's report.
type result struct {
	plan       *claims.Plan
	history    *history
	in         run.Input
	sources    []tables.Source    // one for each of its files
	voids      []tally.Correction // that wait for their event
	incomplete []calendar.Day
	closed     int64 // the end of the last window that may have final numbers
}

func compute(ctx context.Context, r *run.Run, o Options) (*result, error) {
	c := &computation{
		run:     r,
		options: o,
		request: newRequest(r, o),
		history: newHistory(r.Before),
		hints:   decode.NewDecoder(r.Config, r.Now()).Hints(),
		in:      o.Input,
		digests: map[string]string{},
		held:    prunedIdentities{},
	}
	c.growth = &growthFinder{request: c.request, history: c.history, hints: c.hints, checked: map[string]bool{}}
	if err := c.prepare(ctx); err != nil {
		return nil, err
	}
	for {
		sources, err := c.read(ctx)
		if err != nil {
			return nil, err
		}
		// A refusal stands only if no further reading brings the files that it lacks.
		plan, refusal := c.request.Plan()
		if plan == nil {
			return nil, refusal
		}
		seen := newSeenRecords(c.request, c.history, c.in.Files, sources, c.hints)
		again, err := c.prepareAnotherReading(ctx, plan, seen)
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

// prepare chooses the files and the windows of the first reading.
func (c *computation) prepare(ctx context.Context) (err error) {
	c.waiting, err = loadWaiting(ctx, c.run.Warehouse, c.history)
	if err != nil {
		return err
	}
	c.archived = len(archivesOf(c.in)) > 0
	if c.archived {
		if c.in.Files, err = c.selectFiles(ctx); err != nil {
			return err
		}
	}
	windows := &c.run.Job.Range
	windows.To = c.request.Closed
	if !c.request.Range.Empty() {
		*windows = windows.Intersect(c.request.Range)
	}
	return nil
}

// read runs the pipeline, and tells the request which files each day needs.
func (c *computation) read(ctx context.Context) ([]tables.Source, error) {
	if err := c.resolveOverlap(ctx); err != nil {
		return nil, err
	}
	if err := c.run.Meter(ctx, c.in.Files); err != nil {
		return nil, err
	}
	report := c.run.Report
	sources := c.run.Sources(c.in)
	c.forgetChanged(sources)
	for day, found := range report.Days {
		for file := range found.Files {
			c.request.Need(day, sources[file].Digest, sources[file].Source)
		}
	}
	for file, source := range sources {
		c.request.SetAside[source.Digest] = report.Aside[uint32(file)].Records
	}
	return sources, c.locateEarlierFiles(ctx, c.in, sources)
}

// resolveOverlap applies input.overlap, also to the files of earlier backfills unless the user lets
// the run drop those.
func (c *computation) resolveOverlap(ctx context.Context) (err error) {
	if !c.run.Config.HasRowIdentity() {
		return nil
	}
	resolver := overlap.Backfill{Claims: c.request, Now: time.Unix(0, c.run.Job.Now)}
	if !c.request.MayDrop {
		resolver.Earlier = c.history.readings
	}
	c.in.Files, err = resolver.Resolve(ctx, c.in.Files)
	return err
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

// locateEarlierFiles tells the request which of them it was given, and which no longer exist.
func (c *computation) locateEarlierFiles(ctx context.Context, in run.Input, sources []tables.Source) (err error) {
	if err := c.growth.find(in, sources); err != nil {
		return err
	}
	finder := goneFinder{request: c.request, history: c.history, house: c.run.Warehouse, staged: c.run.Report.Outputs}
	c.request.Gone, err = finder.find(ctx, sources)
	return err
}

// prepareAnotherReading reports whether one is needed: with more files, or to set records aside.
func (c *computation) prepareAnotherReading(ctx context.Context, plan *claims.Plan, seen *seenRecords) (bool, error) {
	linked, err := c.findLinkedFiles(ctx, plan, seen.sources)
	if err != nil {
		return false, err
	}
	extra := findExtraFiles(c.request, c.history, c.hints, linked, seen.sources)
	if len(extra.files) > 0 {
		c.addExtraFiles(extra, plan)
		return true, nil
	}
	aside, err := c.whatToSetAside(plan, seen, extra.lost)
	if err != nil {
		return false, err
	}
	if !setsSameAside(aside, c.run.Job.Aside) {
		c.run.Job.Aside = aside
		return true, nil
	}
	if c.archived && !c.reselected && len(plan.Stale) > 0 && c.setsOthersAside(seen.sources) {
		return true, c.selectAgain(ctx)
	}
	return false, nil
}

func (c *computation) addExtraFiles(extra extraFiles, plan *claims.Plan) {
	if !c.archived { // the added files are no reason to compute their other days
		if c.request.Whole == nil {
			c.request.Whole = plan.DaySet()
		}
		maps.Copy(c.request.Whole, extra.wholeDays)
	}
	var names []string
	for _, file := range extra.files {
		names = append(names, files.Label(file.Path))
	}
	notice.Printf("These files repeat or correct events of other days. Reading again, with %s.",
		claims.Listed(names, 3))
	c.addFiles(extra.files)
}

// addFiles keeps the order of those that were read. What to set aside has to be worked out anew.
func (c *computation) addFiles(more []files.File) {
	c.in.Files = slices.Concat(c.in.Files, more)
	c.run.Job.Aside = nil
}

// whatToSetAside takes the linked files that could not be found. It returns nil for nothing.
func (c *computation) whatToSetAside(plan *claims.Plan, seen *seenRecords, lost []linkedFile) (*job.Aside, error) {
	mayDrop := c.request.MayDrop
	var dropped []string
	var keptDays []calendar.Day
	for _, file := range lost {
		// With --replace the run may do without a file, but not where its events stay in final numbers.
		if mayDrop && !file.staysFinal {
			dropped = append(dropped, file.source.Source)
			continue
		}
		c.held.addMatches(file.matches)
		keptDays = append(keptDays, file.day)
	}
	if c.run.Job.Aside == nil { // else this has been said
		noteLostFiles(dropped, keptDays, mayDrop)
	}
	lacksArchive := !mayDrop && len(c.history.lackingOfArchives(c.request.Given)) > 0
	c.held.addCorrections(c.run.Report.Corrections, plan, seen, lacksArchive)
	return asideFor(c.request, plan, c.held, c.waiting, seen)
}

func noteLostFiles(dropped []string, keptDays []calendar.Day, mayDrop bool) {
	if len(dropped) > 0 {
		notice.Printf("Computing without %s, which had corrections or uncounted deliveries of these events.",
			claims.Listed(dropped, 3))
	}
	if mayDrop && len(keptDays) > 0 {
		notice.Printf("These files repeat or correct events that still count on %s. To drop those, give "+
			"--replace a range with that time.", claims.Listed(run.Spell(keptDays), 3))
	}
}

// setsOthersAside reports whether some file has another number of records set aside than it last had.
func (c *computation) setsOthersAside(sources []tables.Source) bool {
	return slices.ContainsFunc(sources, func(source tables.Source) bool {
		before, known := c.history.last[source.Digest]
		return known && before.RecordsSetAside() != source.RecordsSetAside()
	})
}

// selectAgain adds an archive's files for the days that such records change, which its index could
// not foresee.
func (c *computation) selectAgain(ctx context.Context) error {
	whole := c.request.Whole
	c.reselected, c.request.Whole = true, nil
	needed, err := c.selectFiles(ctx)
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

// finish completes the rows of the files, and lists the voids that still wait.
func (c *computation) finish(plan *claims.Plan, seen *seenRecords) (*result, error) {
	sources := seen.sources
	read := map[string]bool{}
	for i := range sources {
		sources[i].Extends = c.request.Versions.Spell(sources[i].Digest)
		c.request.Versions.Include(read, sources[i].Digest)
	}
	readAll := len(c.history.lacking(read)) == 0
	voids, err := waitingVoids(c.run.Report.Corrections, c.waiting, seen, readAll)
	if err != nil {
		return nil, err
	}
	if err := rejectVoids(c.run, voids, sources); err != nil {
		return nil, err
	}
	return &result{
		plan:       plan,
		history:    c.history,
		in:         c.in,
		sources:    sources,
		voids:      voids,
		incomplete: c.incomplete,
		closed:     c.request.Closed,
	}, nil
}
