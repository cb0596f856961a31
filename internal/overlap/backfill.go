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
		more = b.widenToWholeDays(past, outlines)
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
		return replace(outlines, b.settleDays(past, outlines, byFolder)), nil
	}
	return resolve(ctx, read, outlines)
}

// widenToWholeDays returns the other files behind the days that the run computes. Their further days
// are none of its business.
func (b *Backfill) widenToWholeDays(past *history, outlines []outline) []files.File {
	days := b.Claims.Whole
	if days == nil {
		days = map[calendar.Day]bool{}
		asked := b.Claims.Config.Calendar().Days(b.Claims.Range.Intersect(calendar.Span{To: b.Claims.Closed}))
		for _, day := range asked {
			days[day] = true
		}
		for i := 0; i < len(outlines) && b.Claims.Range.Empty(); i++ {
			for _, day := range outlines[i].days {
				days[day] = true
			}
		}
	}
	more := past.filesBehind(days, outlines)
	// Outlines leave out messages and records with ids, whose days the run must not pass over.
	allKnown := b.Claims.Config.Input.Identity.AllRows() &&
		!slices.ContainsFunc(outlines, func(o outline) bool { return o.rows == 0 })
	if len(more) > 0 && allKnown {
		b.Claims.Whole = days
	}
	return more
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

// settleDays returns the delivery that has each day, which may be one that the run was not given.
func (b *Backfill) settleDays(past *history, outlines []outline, byFolder bool) map[calendar.Day]*delivery {
	given := map[string]bool{}
	for _, o := range outlines {
		given[o.content] = true
	}
	byDay := winners(deliveriesOf(outlines, byFolder))
	ranks := past.ranks(byFolder)
	b.Claims.Replaced = map[calendar.Day]map[string]bool{}

	var kept []string
	for day, best := range byDay {
		for _, source := range past.behind[day] {
			standing, known := ranks[keyOf(source)]
			// If the winner has been overwritten with less, the replace guard asks.
			absent := known && !given[source.Digest] && standing.path != best.path
			if absent && standing.above(byDay[day].rank) {
				byDay[day] = &delivery{rank: standing}
			}
		}
		if byDay[day] != best {
			kept = append(kept, day.String())
			continue
		}
		// Any of its parts may be why it wins.
		for _, part := range best.parts {
			b.Claims.Need(day, part.content, files.Label(part.file.Path))
		}
		b.Claims.Replaced[day] = map[string]bool{}
		for _, source := range slices.Concat(past.behind[day], past.awaited[day]) {
			standing, known := ranks[keyOf(source)]
			if known && best.restates(source, standing) {
				b.Claims.Replaced[day][source.Digest] = true
			}
		}
	}
	if len(kept) > 0 {
		notice.Printf("A later delivery than these has been counted for %s. It stands, unless you pass --replace.",
			claims.Listed(kept, 3))
	}
	return byDay
}

// restates reports whether the delivery takes the place of a file that an earlier run read. A part
// of the same folder is restated only if its path now has other content.
func (d *delivery) restates(source tables.Source, standing rank) bool {
	if standing.path != d.path {
		return d.above(standing)
	}
	return d.has(source.Path) && d.latest >= standing.latest
}
