package stream

import (
	"slices"
	"time"

	"tallyline/internal/run"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
	"tallyline/transforms/decode"
)

// givenContents returns the digests of what a replay has read. A file that was appended to has
// another digest but holds all that it held, so it also stands for the content that it grew from.
// The replay's sources are in the order of its inputs, and days says which days each of them has.
func givenContents(
	c *config.Config, before *tables.Catalog, inputs []files.File, sources []tables.Source, days []tables.DaySource,
) (map[string]bool, error) {
	given := map[string]bool{}
	for _, source := range sources {
		given[source.Digest] = true
	}
	missing := replayedSources(before, given)
	if len(missing) == 0 {
		return given, nil
	}
	daysOf := daysByDigest(slices.Concat(before.DaySources, days))
	finder := run.NewFileFinder(missing, decode.NewDecoder(c, time.Time{}).Hints())
	for i, source := range sources {
		candidates := slices.DeleteFunc(slices.Clone(missing), func(earlier tables.Source) bool {
			return given[earlier.Digest] || !mayHaveGrown(earlier, source, daysOf)
		})
		digests, err := prefixesOf(inputs[i].Path, candidates)
		if err != nil {
			return nil, err
		}
		for _, digest := range digests {
			// If the earlier file is still there, this is another one that only begins alike.
			_, stillThere := finder.Find(digest)
			if !stillThere || given[files.ContentDigest(digest)] {
				given[digest] = true
			}
		}
	}
	return given, nil
}

// replayedSources returns the files that earlier replays have read, apart from the given ones.
func replayedSources(before *tables.Catalog, given map[string]bool) []tables.Source {
	runs := before.LatestRuns()
	return slices.DeleteFunc(slices.Clone(before.Sources), func(source tables.Source) bool {
		return runs[source.RunID].Kind != tables.Stream || given[source.Digest]
	})
}

func daysByDigest(sources []tables.DaySource) map[string][]calendar.Day {
	days := map[string][]calendar.Day{}
	for _, source := range sources {
		if !slices.Contains(days[source.Digest], source.Day) {
			days[source.Digest] = append(days[source.Digest], source.Day)
		}
	}
	return days
}

// mayHaveGrown spares most files a second reading. The first release recorded neither the sizes nor
// the days of a replay's files, so there only the path tells.
func mayHaveGrown(earlier, now tables.Source, daysOf map[string][]calendar.Day) bool {
	if earlier.Size == nil || now.Size == nil {
		return earlier.Path == now.Path
	}
	sharesDay := slices.ContainsFunc(daysOf[earlier.Digest], func(day calendar.Day) bool {
		return slices.Contains(daysOf[now.Digest], day)
	})
	return sharesDay && *earlier.Size < *now.Size
}

// prefixesOf returns the digests of the candidates with which a file begins. Where equal files
// count separately, it stands for only one of them.
func prefixesOf(path string, candidates []tables.Source) ([]string, error) {
	var prefixes []files.Prefix
	digests := map[string]string{} // by content
	for _, candidate := range candidates {
		prefix := files.Prefix{Digest: files.ContentDigest(candidate.Digest)}
		if digests[prefix.Digest] != "" {
			continue
		}
		if candidate.Size != nil {
			prefix.Size = *candidate.Size
		}
		digests[prefix.Digest] = candidate.Digest
		prefixes = append(prefixes, prefix)
	}
	const alsoMidLine = true // which costs nothing where sizes are known
	found, err := files.FindPrefixes(path, prefixes, alsoMidLine)
	var grownFrom []string
	for _, prefix := range found {
		grownFrom = append(grownFrom, digests[prefix.Digest])
	}
	return grownFrom, err
}
