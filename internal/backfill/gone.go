package backfill

import (
	"context"
	"slices"

	"tallyline/internal/claims"
	"tallyline/io/blob"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/index"
)

// locations has, by digest, the absolute paths at which backfills have read each content.
type locations map[string][]string

func locationsOf(readings []tables.Source) locations {
	l := locations{}
	for _, source := range readings {
		if !slices.Contains(l[source.Digest], source.Path) {
			l[source.Digest] = append(l[source.Digest], source.Path)
		}
	}
	return l
}

// mayExist reports whether any of a content's paths has a file, leaving out those known to hold another.
func (l locations) mayExist(digest string, others map[string]tables.Source) bool {
	return slices.ContainsFunc(l[digest], func(path string) bool {
		_, isOther := others[path]
		return !isOther && blob.Exists(path)
	})
}

// goneFinder finds the files that no longer exist, of those behind the days that a backfill may
// compute. A file that was edited still exists, and its days are for the replace guard.
type goneFinder struct {
	request *claims.Backfill
	history *history
	house   warehouse.Warehouse
	staged  []tally.Output // by the run's last reading
}

// find returns their digests.
func (f goneFinder) find(ctx context.Context, given []tables.Source) (map[string]bool, error) {
	givenAt := map[string]tables.Source{}
	for _, source := range given {
		givenAt[source.Path] = source
	}
	lacking := map[string][]tables.DaySource{}
	for _, source := range f.history.lacking(f.request.Given) {
		lacking[source.Digest] = append(lacking[source.Digest], source)
	}
	where := locationsOf(f.history.readings)
	gone := map[string]bool{}
	for digest, sources := range lacking {
		if !slices.ContainsFunc(sources, f.mayCompute) || where.mayExist(digest, givenAt) {
			continue
		}
		successor := givenAt[f.history.last[digest].Path]
		edited, err := f.wasEdited(ctx, sources, successor)
		if err != nil {
			return nil, err
		}
		if !edited {
			gone[digest] = true
		}
	}
	return gone, nil
}

// mayCompute reports whether the run's files, its range or its archives reach a file's day.
func (f goneFinder) mayCompute(source tables.DaySource) bool {
	span := f.request.Config.Calendar().Span(source.Day)
	return len(f.request.Needs[source.Day]) > 0 ||
		!span.Intersect(f.request.Range).Empty() ||
		len(f.request.Covered.Intersect(calendar.Spans{span})) > 0
}

// wasEdited tells an edit of a file from a path that is used again, as for each day's export. An
// export has other days, or else goes on to later days and has none of the old file's events.
func (f goneFinder) wasEdited(ctx context.Context, old []tables.DaySource, now tables.Source) (bool, error) {
	var onSharedDays []tables.DaySource
	var lastDay calendar.Day
	for _, source := range old {
		lastDay = max(lastDay, source.Day)
		touches := f.request.Needs[source.Day][now.Digest] != ""
		if touches && !claims.Saw(f.request.Before, source, now.Digest) {
			onSharedDays = append(onSharedDays, source)
		}
	}
	if len(onSharedDays) == 0 {
		return false, nil
	}
	if f.request.LastDayOf(now.Digest) <= lastDay {
		return true, nil
	}
	for _, source := range onSharedDays {
		repeats, err := f.mayRepeat(ctx, now.Source, source)
		if repeats || err != nil {
			return repeats, err
		}
	}
	return false, nil
}

// mayRepeat reports whether a file of the run may have an identity that an old one had on its day.
func (f goneFinder) mayRepeat(ctx context.Context, path string, old tables.DaySource) (bool, error) {
	var own []*index.Group
	isItsDay := func(day calendar.Day) bool { return day == old.Day }
	err := index.EachStaged(f.staged, isItsDay, func(group *index.Group) error {
		if group.Entry.Source == path {
			own = append(own, group)
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	if len(own) == 0 { // nothing shows that it has none
		return true, nil
	}
	reader, err := f.house.Read(ctx)
	if err != nil {
		return false, err
	}
	defer reader.Close()
	key := index.Key{RunID: old.RunID, Day: old.Day, Source: old.Source}
	matches, err := index.NewSearch(own, index.AnyAge).StoredMatches(ctx, reader, key)
	return len(matches) > 0, err
}
