package archive

import (
	"cmp"
	"path"
	"slices"
	"time"

	"tallyline/io/archive/manifest"
	"tallyline/io/blob"
)

// item is a finished file that the archive has, or should have.
type item struct {
	path    string
	present bool
	size    int64
	entry   *manifest.Entry // nil unless it is listed
	last    int64           // its last segment; zero for a correction, and while unknown
}

func (i *item) span() span { return span{firstIn(i.path), i.last} }

// inventory sets what an archive holds against what its manifest lists.
type inventory struct {
	records
	head    int64 // what notedHead returned
	journal []string
	folders []string // the names in the archive's own folder
	items   []*item  // in order, from the oldest day folder that is there
}

// takeInventory lists the journal before the sealed files, so it sees a segment that is sealed meanwhile.
func (a *Archive) takeInventory() (inv *inventory, err error) {
	inv = &inventory{head: a.notedHead()}
	if inv.journal, err = a.wholeJournal(); err != nil {
		return nil, err
	}
	if inv.records, err = a.readRecords(); err != nil {
		return nil, err
	}
	if inv.folders, err = blob.Names(a.Dir, ""); err != nil {
		return nil, err
	}
	for _, folder := range append(inv.keptDays(), correctionsFolder) {
		items, err := a.itemsOf(blob.Join(a.Dir, folder))
		if err != nil {
			return nil, err
		}
		inv.items = append(inv.items, items...)
	}
	return inv, nil
}

// keptDays returns the oldest day that has a folder, and the later ones that have or had one.
func (inv *inventory) keptDays() []string {
	oldest := slices.IndexFunc(inv.folders, isDay)
	if oldest < 0 {
		return nil
	}
	days := slices.DeleteFunc(slices.Concat(inv.folders, inv.days), func(name string) bool {
		return !isDay(name) || name < inv.folders[oldest]
	})
	slices.Sort(days)
	return slices.Compact(days)
}

func (a *Archive) itemsOf(dir string) ([]*item, error) {
	entries, err := manifest.List(dir)
	if err != nil {
		return nil, err
	}
	var items []*item
	listed := map[string]*item{}
	for _, entry := range entries {
		listed[entry.Path] = &item{path: entry.Path, entry: &entry, last: entry.Last}
		items = append(items, listed[entry.Path])
	}
	found, err := a.store.List(dir)
	for _, file := range found {
		if known := listed[file.Path]; known != nil {
			known.present, known.size = true, file.Size
		} else if manifest.Covers(file.Path) {
			items = append(items, &item{path: file.Path, present: true, size: file.Size})
		}
	}
	slices.SortFunc(items, func(a, b *item) int { return cmp.Compare(a.path, b.path) })
	return items, err
}

// prunedThrough returns the last segment that has gone with whole day folders, oldest first.
func (a *Archive) prunedThrough(inv *inventory) (int64, error) {
	if len(inv.items) == 0 || firstIn(inv.items[0].path) == 0 {
		last, err := a.lastListed(inv.records)
		return max(inv.pruned, last), err
	}
	oldest := inv.items[0]
	day := dayOf(oldest.path)
	if firstIn(oldest.path)-1 > inv.pruned && (len(inv.days) == 0 || inv.days[0] >= day) {
		// The manifest knows no earlier day. If the previous segment's mark is of this day, its file was
		// in this folder too, so it was lost and not pruned.
		segments, err := a.Segments(oldest.path)
		if err == nil && time.Unix(0, segments[0].From).UTC().Format(dayLayout) == day {
			return inv.pruned, nil
		}
	}
	return max(inv.pruned, firstIn(oldest.path)-1), nil
}

func dayOf(file string) string { return path.Base(blob.Dir(file)) }

func isDay(name string) bool {
	_, err := time.Parse(dayLayout, name)
	return err == nil
}

// hasFolderOf reports whether the folder of a file is there.
func (inv *inventory) hasFolderOf(file string) bool { return slices.Contains(inv.folders, dayOf(file)) }

// missing returns the listed files that are gone, but were neither pruned nor given up.
func (inv *inventory) missing(pruned int64) []*item {
	return slices.DeleteFunc(slices.Clone(inv.items), func(i *item) bool {
		if i.present || i.last == 0 {
			return i.present
		}
		wasPruned := i.last <= pruned && !inv.hasFolderOf(i.path)
		givenUp := len(uncovered(i.span(), inv.accepted)) == 0
		return wasPruned || givenUp
	})
}

// gaps returns the segments of which there is no trace.
func (inv *inventory) gaps(pruned int64) []span {
	known := append(slices.Clone(inv.accepted), span{1, pruned})
	for _, file := range inv.journal {
		known = append(known, span{firstIn(file), firstIn(file)})
	}
	for _, i := range inv.items {
		known = append(known, i.span())
	}
	return uncovered(span{1, inv.lastKnown()}, known)
}

// lastKnown returns the highest number that a segment is known to have had.
func (inv *inventory) lastKnown() int64 {
	last := max(inv.head, inv.lastSealed())
	for _, file := range inv.journal {
		last = max(last, firstIn(file))
	}
	return last
}

// lastSealed returns the last segment of any sealed file, present or not.
func (inv *inventory) lastSealed() (last int64) {
	for _, i := range inv.items {
		last = max(last, i.last)
	}
	return last
}
