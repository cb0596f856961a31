package backfill

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"

	"tallyline/internal/claims"
	"tallyline/io/blob"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/index"
)

// locations is where backfills have read each content.
type locations struct {
	paths map[string][]string // absolute ones by digest, the last reading's last
}

func locationsOf(sources []tables.Source) locations {
	l := locations{paths: map[string][]string{}}
	for _, source := range sources {
		others := slices.DeleteFunc(l.paths[source.Digest], func(path string) bool { return path == source.Path })
		l.paths[source.Digest] = append(others, source.Path)
	}
	return l
}

// mayExist reports whether any of a content's paths has a file, other than those known to hold something else.
func (l locations) mayExist(digest string, others map[string]tables.Source) bool {
	return slices.ContainsFunc(l.paths[digest], func(path string) bool {
		_, isOther := others[path]
		return !isOther && blob.Exists(path)
	})
}

func (l locations) last(digest string) string {
	paths := l.paths[digest]
	if len(paths) == 0 {
		return ""
	}
	return paths[len(paths)-1]
}

// goneFiles returns the digests of the files that no longer exist, of those behind the days that a
// backfill may compute. A file that was edited still exists, and its days are for the replace guard.
func goneFiles(
	ctx context.Context, b *claims.Backfill, published, given []tables.Source, identities identityLookup,
) (map[string]bool, error) {
	days := b.Config.Calendar()
	where := locationsOf(published)
	givenAt := map[string]tables.Source{}
	for _, source := range given {
		givenAt[source.Path] = source
	}
	behind := map[string][]tables.DaySource{}
	for _, source := range lacking(b.Before, b) {
		behind[source.Digest] = append(behind[source.Digest], source)
	}
	mayCompute := func(source tables.DaySource) bool {
		span := days.Span(source.Day)
		return len(b.Needs(source.Day)) > 0 || !span.Intersect(b.Range).Empty() ||
			len(b.Covered.Intersect(calendar.Spans{span})) > 0
	}
	gone := map[string]bool{}
	for digest, sources := range behind {
		if !slices.ContainsFunc(sources, mayCompute) || where.mayExist(digest, givenAt) {
			continue
		}
		edited, err := wasEdited(ctx, b, sources, givenAt[where.last(digest)], identities)
		if err != nil {
			return nil, err
		}
		if !edited {
			gone[digest] = true
		}
	}
	return gone, nil
}

// wasEdited tells an edit of a file from a path that is used again, as for each day's export. That
// has other days, or else goes on to later days and has none of the old file's events.
func wasEdited(
	ctx context.Context, b *claims.Backfill, old []tables.DaySource, now tables.Source, identities identityLookup,
) (bool, error) {
	var shared []tables.DaySource
	var last calendar.Day
	for _, source := range old {
		last = max(last, source.Day)
		if b.Needs(source.Day)[now.Digest] != "" && !claims.Saw(b.Before, source, now.Digest) {
			shared = append(shared, source)
		}
	}
	if len(shared) == 0 || b.LastDayOf(now.Digest) <= last {
		return len(shared) > 0, nil
	}
	for _, source := range shared {
		repeats, err := identities.shared(ctx, source, now.Source)
		if repeats || err != nil {
			return repeats, err
		}
	}
	return false, nil
}

// identityLookup compares the identities that a run has read with those that the warehouse keeps.
type identityLookup struct {
	warehouse warehouse.Warehouse
	outputs   []tally.Output
}

// shared reports whether a file of the run may have an identity that an earlier one had on its day.
func (l identityLookup) shared(ctx context.Context, old tables.DaySource, path string) (bool, error) {
	var halves []byte
	for _, output := range l.outputs {
		if output.Table != tables.IdentityBlocks.Name || output.Day != old.Day {
			continue
		}
		err := rowfile.Each(output.Path, func(rows []tables.Identities) (err error) {
			for i := 0; i < len(rows) && err == nil; i++ {
				if rows[i].Source == path {
					halves, err = base64.StdEncoding.AppendDecode(halves, []byte(rows[i].Halves))
				}
			}
			return err
		})
		if err != nil {
			return false, err
		}
	}
	if len(halves) == 0 { // nothing shows that it has none
		return true, nil
	}
	reader, err := l.warehouse.Read(ctx)
	if err != nil {
		return false, err
	}
	defer reader.Close()
	own := index.NewSet(halves)
	shared := false
	quote := reader.Dialect().Quote
	query := fmt.Sprintf("SELECT halves FROM %s WHERE run_id = %s AND source = %s AND of_day = DATE '%s'",
		tables.IdentityBlocks.Name, quote(old.RunID), quote(old.Source), old.Day)
	err = warehouse.Each(ctx, reader, query, func(row []warehouse.Cell) error {
		theirs, err := base64.StdEncoding.DecodeString(row[0].Text)
		shared = shared || err == nil && own.HoldsAny(theirs)
		return err
	})
	return shared, err
}
