package overlap

import (
	"context"
	"slices"
	"time"

	"tallyline/internal/claims"
	"tallyline/io/files"
	"tallyline/io/notice"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// Backfill resolves the files of a backfill together with those of earlier ones, so that a run over
// one new file gives what a run over all would.
type Backfill struct {
	// Claims is the run's request. Resolve tells it what the days need, and what they no longer do.
	Claims *claims.Backfill
	// Earlier is the files that published backfills have read. It is empty for a run that is to
	// compute without them.
	Earlier []tables.Source
	Now     time.Time
}

// Resolve is like the function of that name, but may add files of earlier runs.
func (b *Backfill) Resolve(ctx context.Context, inputs []files.File) ([]files.File, error) {
	c := b.Claims.Config
	mode, byFolder := c.Overlap()
	past := newHistory(b.Claims, b.Earlier)
	merges := mode == config.Merge || mode == ""
	if merges && (past.isWithin(inputs) || slices.ContainsFunc(inputs, isPipe)) {
		return Resolve(ctx, c, b.Now, inputs)
	}
	read := rowReader{config: c, now: b.Now}
	outlines, err := read.outlines(ctx, inputs)
	if err != nil {
		return nil, err
	}
	if mode == config.Separate {
		if err := past.refuseCopies(ctx, read, outlines); err != nil {
			return nil, err
		}
	}

	var more []files.File
	if mode != config.Replace {
		more = b.completeDays(past, outlines)
	} else if byFolder {
		more = past.otherParts(outlines)
	}
	added, err := read.outlines(ctx, more)
	if err != nil {
		return nil, err
	}
	b.announce(more)
	outlines = append(outlines, added...)

	if mode == config.Replace {
		byDay := b.assignDays(past, outlines, byFolder)
		announceSuperseded(past, outlines, byDay)
		return replace(outlines, byDay), nil
	}
	return resolve(ctx, read, outlines)
}

// completeDays returns the other files behind the days that the run computes. It keeps the run to
// those days, although the added files may touch more.
func (b *Backfill) completeDays(past *history, outlines []outline) []files.File {
	days := b.daysToCompute(outlines)
	more := past.filesBehind(days, outlines)
	// Outlines leave out messages and records with ids, whose days the run must not pass over.
	allKnown := b.Claims.Config.Input.Identity.AllRows() &&
		!slices.ContainsFunc(outlines, func(o outline) bool { return o.rows == 0 })
	if len(more) > 0 && allKnown {
		b.Claims.Whole = days
	}
	return more
}

func (b *Backfill) daysToCompute(outlines []outline) map[calendar.Day]bool {
	if b.Claims.Whole != nil {
		return b.Claims.Whole
	}
	wanted := b.Claims.AskedDays()
	if b.Claims.Range.Empty() {
		for _, o := range outlines {
			wanted = append(wanted, o.days...)
		}
	}
	days := map[calendar.Day]bool{}
	for _, day := range wanted {
		days[day] = true
	}
	return days
}

func (b *Backfill) announce(added []files.File) {
	var names []string
	for _, file := range added {
		names = append(names, files.Label(file.Path))
		b.Claims.Paths[files.Label(file.Path)] = true
	}
	if len(names) > 0 {
		notice.Printf("These files belong with some that earlier runs read. Reading %s too.", claims.Listed(names, 3))
	}
}

// assignDays returns the delivery that has each day, which may be one that the run was not given.
func (b *Backfill) assignDays(past *history, outlines []outline, byFolder bool) map[calendar.Day]*delivery {
	given := map[string]bool{}
	for _, o := range outlines {
		given[o.content] = true
	}
	byDay := winners(deliveriesOf(outlines, byFolder))
	ranks := past.ranks(byFolder)
	b.Claims.Replaced = map[calendar.Day]map[string]bool{}

	var kept, keptBy []string
	for day, best := range byDay {
		if counted, stands := best.outrankedBy(past.behind[day], ranks, given); stands {
			byDay[day] = &delivery{rank: counted}
			kept = append(kept, day.String())
			keptBy = append(keptBy, counted.path)
			continue
		}
		// Any of its parts may be why it wins.
		for _, part := range best.parts {
			b.Claims.Need(day, part.content, files.Label(part.file.Path))
		}
		b.Claims.Replaced[day] = best.restated(slices.Concat(past.behind[day], past.awaited[day]), ranks)
	}
	if len(kept) > 0 {
		notice.Printf("A later delivery than these has been counted for %s: %s. It stands, unless you pass --replace.",
			claims.Listed(kept, 3), claims.Listed(keptBy, 3))
	}
	return byDay
}

// outrankedBy returns the highest of the counted deliveries that the run was not given, if that is
// above d. One at d's own path does not stand: it has been overwritten, so the replace guard asks.
func (d *delivery) outrankedBy(counted []tables.Source, ranks map[runSource]rank, given map[string]bool) (rank, bool) {
	highest := d.rank
	for _, source := range counted {
		theirs, known := ranks[keyOf(source)]
		if known && !given[source.Digest] && theirs.path != d.path && theirs.above(highest) {
			highest = theirs
		}
	}
	return highest, highest != d.rank
}

// restated returns the digests of those earlier files whose place the delivery takes.
func (d *delivery) restated(earlier []tables.Source, ranks map[runSource]rank) map[string]bool {
	digests := map[string]bool{}
	for _, source := range earlier {
		theirs, known := ranks[keyOf(source)]
		if known && d.restates(source, theirs) {
			digests[source.Digest] = true
		}
	}
	return digests
}

// restates reports whether the delivery takes the place of a file that an earlier run read. A part
// of the same folder is restated only if its path now has other content.
func (d *delivery) restates(source tables.Source, theirs rank) bool {
	if theirs.path != d.path {
		return d.above(theirs)
	}
	return d.has(source.Path) && d.latest >= theirs.latest
}
