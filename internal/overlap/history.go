package overlap

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"tallyline/internal/claims"
	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// history is what a warehouse knows of the files of earlier backfills.
type history struct {
	request   *claims.Backfill
	sources   []tables.Source // newest first, as in the maps
	byContent map[string][]tables.Source
	// behind is the files behind each day's numbers, and awaited those that have made it stale.
	behind, awaited map[calendar.Day][]tables.Source
}

type runSource struct{ runID, source string }

func keyOf(source tables.Source) runSource { return runSource{source.RunID, source.Source} }

func newHistory(request *claims.Backfill, earlier []tables.Source) *history {
	h := &history{
		request:   request,
		sources:   slices.Clone(earlier),
		byContent: map[string][]tables.Source{},
		behind:    map[calendar.Day][]tables.Source{},
		awaited:   map[calendar.Day][]tables.Source{},
	}
	slices.SortFunc(h.sources, func(a, b tables.Source) int {
		return cmp.Or(cmp.Compare(b.RunID, a.RunID), cmp.Compare(a.Path, b.Path))
	})
	byKey := map[runSource]tables.Source{}
	for _, source := range h.sources {
		content := files.ContentDigest(source.Digest)
		h.byContent[content] = append(h.byContent[content], source)
		byKey[keyOf(source)] = source
	}

	for _, row := range claims.Awaited(request.Before) {
		if readings := h.byContent[row.Digest]; len(readings) > 0 {
			h.awaited[row.Day] = append(h.awaited[row.Day], readings[0])
		}
	}
	for _, row := range claims.Behind(request.Before) {
		if source, known := byKey[runSource{row.RunID, row.Source}]; known {
			h.behind[row.Day] = append(h.behind[row.Day], source)
		}
	}
	return h
}

func (h *history) hasRead(content string) bool { return len(h.byContent[content]) > 0 }

// isWithin reports whether every file behind final numbers has the path of one of the inputs.
func (h *history) isWithin(inputs []files.File) bool {
	paths := map[string]bool{}
	for _, file := range inputs {
		absolute, _ := blob.Absolute(file.Path) // without it, the run only looks more closely
		paths[files.Label(absolute)] = true
	}
	for _, sources := range h.behind {
		if slices.ContainsFunc(sources, func(s tables.Source) bool { return !paths[s.Path] }) {
			return false
		}
	}
	return true
}

// ranks returns the rank of each file's delivery, if its run replaced days and dated rows as this one does.
func (h *history) ranks(byFolder bool) map[runSource]rank {
	configs := claims.ConfigsOf(h.request.Run, h.request.Before)
	datedAlike := map[string]bool{}
	latest := map[runSource]tables.Micros{} // by the delivery's path
	for _, source := range h.sources {
		if source.Latest == nil {
			continue
		}
		if _, known := datedAlike[source.RunID]; !known {
			then, err := configs.Of(source.RunID)
			datedAlike[source.RunID] = err == nil && then.Input.DatesAlike(&h.request.Config.Input)
		}
		key := runSource{source.RunID, deliveryPath(source.Path, byFolder)}
		latest[key] = max(latest[key], *source.Latest)
	}
	ranks := map[runSource]rank{}
	for _, source := range h.sources {
		if source.Latest != nil && datedAlike[source.RunID] {
			path := deliveryPath(source.Path, byFolder)
			ranks[keyOf(source)] = rank{latest[runSource{source.RunID, path}], path}
		}
	}
	return ranks
}

// otherParts returns the files that earlier runs read in the folders of the given ones.
func (h *history) otherParts(given []outline) (found []files.File) {
	folders := map[string]bool{}
	for _, o := range given {
		folders[blob.Dir(o.absolute)] = true
	}
	taken := placesOf(given)
	for _, source := range h.sources {
		if source.Latest == nil || !folders[blob.Dir(source.Path)] {
			continue
		}
		if file, ok := taken.take(source.Path); ok {
			found = append(found, file)
		}
	}
	return found
}

// filesBehind returns the files behind some days that are not given, if they are still where a run
// read them. Whether they have changed is for the replace guard to say.
func (h *history) filesBehind(days map[calendar.Day]bool, given []outline) (found []files.File) {
	digests := map[string]bool{}
	for day := range days {
		for _, source := range h.behind[day] {
			digests[source.Digest] = true
		}
	}
	lacking := map[string]int{} // how many files of each content: twins count under a digest each
	for digest := range digests {
		lacking[files.ContentDigest(digest)]++
	}
	for _, o := range given {
		lacking[o.content]--
	}
	taken := placesOf(given)
	for _, content := range slices.Sorted(maps.Keys(lacking)) {
		for _, source := range h.byContent[content] {
			if lacking[content] <= 0 {
				break
			}
			if file, ok := taken.take(source.Path); ok {
				found = append(found, file)
				lacking[content]--
			}
		}
	}
	return found
}

// refuseCopies fails on a new file with the content of a counted one that is still in its place, and
// is not given. It may be a copy, or the twin that another server wrote.
func (h *history) refuseCopies(ctx context.Context, read rowReader, given []outline) error {
	taken := placesOf(given)
	for _, o := range given {
		readings := h.byContent[o.content]
		if o.rows == 0 || slices.ContainsFunc(readings, func(s tables.Source) bool { return s.Path == o.absolute }) {
			continue
		}
		for _, source := range readings {
			file, ok := taken.take(source.Path)
			if !ok {
				continue
			}
			original, err := read.outline(ctx, file)
			if err != nil {
				return err
			}
			if original.content == o.content {
				return fmt.Errorf("%s has the same content as %s, which an earlier run read and which is still there. "+
					"If each has facts of its own, give both with --input; "+
					"if it is a copy to use from now on, pass --replace",
					o.file.Path, source.Path)
			}
		}
	}
	return nil
}

// places is where the files of a run are, and where it has looked for more.
type places map[string]bool

func placesOf(outlines []outline) places {
	p := places{}
	for _, o := range outlines {
		p[placeOf(o.absolute)] = true
	}
	return p
}

// take returns the file at a path, or compressed beside it, unless it has gone or has been taken.
func (p places) take(path string) (files.File, bool) {
	place := placeOf(path)
	if p[place] {
		return files.File{}, false
	}
	p[place] = true
	for _, name := range []string{path, path + ".gz", path + ".zst"} {
		file, err := blob.At(name).Open(name)
		if err == nil {
			size := file.Size()
			_ = file.Close() // it was not even read
			return files.File{Path: name, Size: size}, true
		}
	}
	return files.File{}, false
}
