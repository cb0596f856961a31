package backfill

import (
	"cmp"
	"maps"
	"slices"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// A file that was appended to has another digest, but holds all that it held. A run that is given
// it is therefore given its earlier content too, wherever it has moved and however it is compressed.

// lacking returns the files behind current final numbers that a backfill was not given.
func lacking(before *tables.Catalog, b *claims.Backfill) []tables.DaySource {
	return slices.DeleteFunc(claims.Behind(before), func(source tables.DaySource) bool {
		return b.Given[source.Digest]
	})
}

// growth finds the earlier contents of a backfill's new files.
type growth struct {
	*claims.Backfill
	published []tables.Source
	hints     files.Hints
	checked   map[string]bool // digests
}

// find takes the files of the backfill, and what it knows of each.
func (g *growth) find(in run.Input, sources []tables.Source) error {
	for _, source := range sources {
		g.Versions.Include(g.Given, source.Digest)
	}
	known := map[string]bool{}
	for _, source := range g.published {
		known[source.Digest] = true
	}
	earlier := g.earlierContents()
	if len(earlier) == 0 {
		return nil
	}
	finder := run.NewFileFinder(g.published, g.hints)
	busy := g.DaysWithFilesOutside(known)
	for i, source := range sources {
		if g.checked[source.Digest] || in.ArchiveOf(in.Files[i]) != nil {
			continue
		}
		g.checked[source.Digest] = true
		touches := func(day calendar.Day) bool { return busy[day] && g.Needs(day)[source.Digest] != "" }
		candidates, midLine := candidatesFor(source, !known[source.Digest], earlier, touches)
		found, err := files.FindPrefixes(in.Files[i].Path, candidates, midLine)
		if err != nil {
			return err
		}
		for _, prefix := range found {
			digest := g.firstLacking(prefix.Digest, earlier)
			if digest == "" {
				continue
			}
			_, stillThere := finder.Find(prefix.Digest)
			if stillThere && !g.Given[prefix.Digest] { // this is another file, which only begins alike
				continue
			}
			g.Versions.Add(source.Digest, files.Prefix{Digest: digest, Size: prefix.Size})
			g.Versions.Include(g.Given, source.Digest)
		}
	}
	return nil
}

// earlierContent is one that backfills have read, and that this one was not given.
type earlierContent struct {
	tables.Source // its last reading
	lastAtPath    bool
	days          []calendar.Day // that have their numbers from it, or wait for it
}

func (g *growth) earlierContents() map[string]*earlierContent {
	contents := map[string]*earlierContent{}
	lastAt := map[string]string{}
	for _, source := range g.published {
		lastAt[source.Path] = source.Digest
		if !g.Given[source.Digest] {
			contents[source.Digest] = &earlierContent{Source: source}
		}
	}
	for digest, content := range contents {
		content.lastAtPath = lastAt[content.Path] == digest
	}
	for _, source := range slices.Concat(claims.Behind(g.Before), claims.Awaited(g.Before)) {
		if content := contents[source.Digest]; content != nil {
			content.days = append(content.days, source.Day)
		}
	}
	return contents
}

// candidatesFor returns the contents that a file may have grown from, so that most files are
// not read again. The first release kept no sizes, so there midLine asks for the slow search.
func candidatesFor(
	file tables.Source, isNew bool, earlier map[string]*earlierContent, touches func(calendar.Day) bool,
) (candidates []files.Prefix, midLine bool) {
	for digest, content := range earlier {
		samePath := isNew && content.lastAtPath && content.Path == file.Path
		sharesDay := slices.ContainsFunc(content.days, touches)
		waits := isNew && content.Waiting != nil // its voids may have no day
		if !samePath && !sharesDay && !waits {
			continue
		}
		candidate := files.Prefix{Digest: files.ContentDigest(digest)}
		if content.Size != nil {
			candidate.Size = *content.Size
		}
		if file.Size != nil && candidate.Size >= *file.Size {
			continue
		}
		candidates = append(candidates, candidate)
		midLine = midLine || content.Size == nil && samePath && sharesDay
	}
	slices.SortFunc(candidates, func(a, b files.Prefix) int { return cmp.Compare(a.Digest, b.Digest) })
	return slices.Compact(candidates), midLine
}

// firstLacking returns the digest for which a grown file stands. Where equal files count
// separately, each stands for one of them.
func (g *growth) firstLacking(content string, earlier map[string]*earlierContent) string {
	for _, digest := range slices.Sorted(maps.Keys(earlier)) {
		if files.ContentDigest(digest) == content && !g.Given[digest] {
			return digest
		}
	}
	return ""
}

// needEarlierDays makes each day that has numbers from an earlier content of a file depend on the
// file. It may no longer touch the day, if the rest of a half-written line has changed that record.
func needEarlierDays(b *claims.Backfill, sources []tables.Source) {
	grownInto := map[string][]tables.Source{}
	for _, source := range sources {
		for _, earlier := range b.Versions.Before(source.Digest) {
			grownInto[earlier.Digest] = append(grownInto[earlier.Digest], source)
		}
	}
	for _, old := range claims.Behind(b.Before) {
		for _, source := range grownInto[old.Digest] {
			b.Need(old.Day, source.Digest, source.Source)
		}
	}
}
