package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"tallyline/io/archive/manifest"
	"tallyline/io/blob"
	"tallyline/io/notice"
)

// Fault is something wrong with an archive, and how to repair it.
type Fault = manifest.Fault

// Check fails with a Fault if a file or a segment is missing, or a file has changed its size. Content is
// checked as it is read. It also adds to the manifest whatever finished files that lacks.
func (a *Archive) Check() error {
	found, err := a.survey(a.checkSize)
	if err != nil {
		return fmt.Errorf("checking the archive %s: %w", a.Dir, err)
	}
	faults := a.faultsOf(found)
	if len(faults) > 1 {
		return fmt.Errorf("%w. That is one of %d faults, which `tallyline verify --archive %s` lists",
			faults[0], len(faults), a.Dir)
	}
	if len(faults) == 1 {
		return faults[0]
	}
	err = a.completeManifest(found)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) { // a reader leaves it to a writer
		return nil
	}
	return err
}

// findings are what a survey found.
type findings struct {
	*inventory
	prunedNow int64 // the last pruned segment, which the manifest may not have recorded yet
	damaged   []Fault
	lostFiles []*item
	lostSpans []span // that were in no listed file
}

// survey inspects each file, and looks for what is missing. It looks twice
// before it reports a loss, since a listing can skip a file that is being sealed.
func (a *Archive) survey(inspect func(*item) error) (*findings, error) {
	found, err := a.surveyOnce(inspect)
	if err != nil || len(found.lostFiles)+len(found.lostSpans) == 0 {
		return found, err
	}
	return a.surveyOnce(inspect)
}

func (a *Archive) surveyOnce(inspect func(*item) error) (*findings, error) {
	inv, err := a.takeInventory()
	if err != nil {
		return nil, err
	}
	found := &findings{inventory: inv}
	if found.damaged, err = inspectAll(inv.items, inspect); err != nil {
		return nil, err
	}
	if found.prunedNow, err = a.prunedThrough(inv); err != nil {
		return nil, err
	}
	found.lostFiles = inv.missing(found.prunedNow)
	found.lostSpans = inv.gaps(found.prunedNow)
	return found, nil
}

// inspectAll inspects the items that are present, and returns their faults in order.
func inspectAll(items []*item, inspect func(*item) error) ([]Fault, error) {
	faults := make([]Fault, len(items))
	err := blob.InParallel(items, func(n int, i *item) error {
		if !i.present {
			return nil
		}
		if err := inspect(i); !errors.As(err, &faults[n]) {
			return err
		}
		return nil
	})
	return slices.DeleteFunc(faults, func(f Fault) bool { return f == Fault{} }), err
}

// checkSize compares a listed file with its entry. Of any other it reads the header, and sets i.last.
func (a *Archive) checkSize(i *item) error {
	if i.entry != nil {
		return i.entry.CheckSize(i.size)
	}
	if firstIn(i.path) == 0 {
		return nil
	}
	last, err := a.lastSegment(i.path)
	i.last = last.Number
	return err
}

func (a *Archive) faultsOf(found *findings) []Fault {
	faults := slices.Clone(found.damaged)
	for _, i := range found.lostFiles {
		faults = append(faults, a.lostFile(i, found.hasFolderOf(i.path)))
	}
	for _, gap := range found.lostSpans {
		faults = append(faults, a.lostSpan(gap, found.items))
	}
	return slices.Compact(faults) // the files of a missing folder have one fault
}

func (a *Archive) lostFile(i *item, hasFolder bool) Fault {
	const rule = "Only whole day folders may be deleted, oldest first"
	switch {
	case i.last == 0:
		return manifest.Loss(a.Dir, i.path, "the correction is missing")
	case hasFolder:
		return manifest.Loss(a.Dir, i.path, fmt.Sprintf("the file is missing, with %s. %s", i.span(), rule))
	}
	return manifest.Loss(a.Dir, blob.Dir(i.path), "the folder is missing. "+rule)
}

// lostSpan names the file before which the segments belong, or else their place in the journal.
func (a *Archive) lostSpan(gap span, items []*item) Fault {
	for _, i := range items {
		if firstIn(i.path) > gap.last {
			problem := fmt.Sprintf("a file with %s is missing, before %s", gap, i.path)
			return manifest.Loss(a.Dir, a.Dir, problem)
		}
	}
	return manifest.Loss(a.Dir, a.journalPath(gap.first), fmt.Sprint("the archive lacks ", gap))
}

// completeManifest lists the files of an archive that is older than its manifest, or whose sealer was killed.
func (a *Archive) completeManifest(found *findings) error {
	if err := a.addRecord(idPrefix + a.ID); err != nil {
		return err
	}
	if found.prunedNow > found.pruned { // so that one of those days can be put back alone
		if err := a.addRecord(fmt.Sprintf(prunedFormat, found.prunedNow)); err != nil {
			return err
		}
	}
	unlisted := slices.DeleteFunc(slices.Clone(found.items), func(i *item) bool { return i.entry != nil })
	if len(unlisted) > 100 {
		notice.Printf("Reading %d files of %s once, to record their checksums.", len(unlisted), a.Dir)
	}
	return blob.InParallel(unlisted, func(_ int, i *item) error { return a.listIfSound(i) })
}

// listIfSound decodes a sealed file before it lists it. The checksum of a damaged file would make
// the manifest refuse the good copy.
func (a *Archive) listIfSound(i *item) error {
	if i.last > 0 {
		if err := a.readWhole(i.path); err != nil {
			return err
		}
	}
	return list(i.path, i.last)
}

// list adds a finished file to its archive's manifest.
func list(file string, last int64) error {
	entry, err := manifest.Measure(file, last)
	if err != nil {
		return err
	}
	return entry.Add()
}

// ListCorrection adds a new correction to the manifest, if it was written into an archive.
func ListCorrection(file string) error {
	a, err := Open(blob.Join(blob.Dir(file), ".."))
	if a == nil {
		return err
	}
	return list(file, 0)
}
