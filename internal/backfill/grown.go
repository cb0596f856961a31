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

// growthFinder finds the earlier contents of a backfill's files.
type growthFinder struct {
	request *claims.Backfill
	history *history
	hints   files.Hints
	checked map[string]bool // the digests that it has looked into
}

// earlierContent is one that backfills have read, and that this one was not given.
type earlierContent struct {
	tables.Source // its last reading
	lastAtPath    bool
	days          []calendar.Day // that have their numbers from it, or wait for it
}

// find tells the request which contents the files hold, and which days depend on them for that.
func (g *growthFinder) find(in run.Input, sources []tables.Source) error {
	for _, source := range sources {
		g.request.Versions.Include(g.request.Given, source.Digest)
	}
	if earlier := g.earlierContents(); len(earlier) > 0 {
		if err := g.compare(in, sources, earlier); err != nil {
			return err
		}
	}
	g.needEarlierDays(sources)
	return nil
}

func (g *growthFinder) earlierContents() map[string]*earlierContent {
	lastAt := map[string]string{}
	for _, source := range g.history.readings {
		lastAt[source.Path] = source.Digest
	}
	contents := map[string]*earlierContent{}
	for digest, source := range g.history.last {
		if !g.request.Given[digest] {
			contents[digest] = &earlierContent{Source: source, lastAtPath: lastAt[source.Path] == digest}
		}
	}
	for _, source := range slices.Concat(g.history.behind, g.history.awaited) {
		if content := contents[source.Digest]; content != nil {
			content.days = append(content.days, source.Day)
		}
	}
	return contents
}

// compare looks for the earlier contents at the start of each plain file.
func (g *growthFinder) compare(in run.Input, sources []tables.Source, earlier map[string]*earlierContent) error {
	finder := run.NewFileFinder(g.history.readings, g.hints)
	hasNewFile := g.request.DaysWithFilesOutside(g.history.read)
	for i, source := range sources {
		if g.checked[source.Digest] || in.ArchiveOf(in.Files[i]) != nil {
			continue
		}
		g.checked[source.Digest] = true
		touches := func(day calendar.Day) bool { return hasNewFile[day] && g.request.Needs[day][source.Digest] != "" }
		candidates, midLine := candidatesFor(source, !g.history.read[source.Digest], earlier, touches)
		found, err := files.FindPrefixes(in.Files[i].Path, candidates, midLine)
		if err != nil {
			return err
		}
		for _, prefix := range found {
			g.addVersion(source.Digest, prefix, earlier, finder)
		}
	}
	return nil
}

// candidatesFor returns the contents that a file may have grown from, so that most files are not
// read again. The first release kept no sizes, so for its contents midLine asks for the slow search.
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

// addVersion notes that a file has grown from the content with which it begins. Where equal files
// count separately, each grown file stands for one of them.
func (g *growthFinder) addVersion(
	grown string, prefix files.Prefix, earlier map[string]*earlierContent, finder *run.FileFinder,
) {
	given := g.request.Given
	digests := slices.Sorted(maps.Keys(earlier))
	i := slices.IndexFunc(digests, func(digest string) bool {
		return files.ContentDigest(digest) == prefix.Digest && !given[digest]
	})
	if i < 0 {
		return
	}
	_, stillThere := finder.Find(prefix.Digest)
	if stillThere && !given[prefix.Digest] { // this is another file, which only begins alike
		return
	}
	g.request.Versions.Add(grown, files.Prefix{Digest: digests[i], Size: prefix.Size})
	g.request.Versions.Include(given, grown)
}

// needEarlierDays makes each day that has numbers from an earlier content of a file depend on the
// file. It may no longer touch the day, if the rest of a half-written line has changed that record.
func (g *growthFinder) needEarlierDays(sources []tables.Source) {
	grownInto := map[string][]tables.Source{}
	for _, source := range sources {
		for _, earlier := range g.request.Versions.Before(source.Digest) {
			grownInto[earlier.Digest] = append(grownInto[earlier.Digest], source)
		}
	}
	for _, old := range g.history.behind {
		for _, source := range grownInto[old.Digest] {
			g.request.Need(old.Day, source.Digest, source.Source)
		}
	}
}
