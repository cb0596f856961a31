package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"tallyline/io/archive/manifest"
	"tallyline/io/blob"
	"tallyline/io/files"
)

// Verify reads each file of the archive in dir whole, and changes nothing. It returns how many it read,
// and every fault.
func Verify(dir string) (checked int, faults []Fault, err error) {
	a, err := openExisting(dir)
	if fault, ok := errors.AsType[Fault](err); ok {
		return 0, []Fault{fault}, nil
	}
	if err != nil {
		return 0, nil, err
	}
	found, err := a.surveyContent()
	if err != nil {
		return 0, nil, err
	}
	checked = len(found.unsealed())
	for _, i := range found.items {
		if i.present {
			checked++
		}
	}
	faults = a.faultsOf(found)
	if len(faults) > 0 {
		return checked, faults, nil
	}
	err = a.CheckClock(time.Now())
	if fault, ok := errors.AsType[Fault](err); ok {
		return checked, []Fault{fault}, nil
	}
	return checked, nil, err
}

func openExisting(dir string) (*Archive, error) {
	a, err := Open(dir)
	if a == nil && err == nil {
		err = fmt.Errorf("%s is not an archive, or this user may not read it: no %s opens there",
			dir, files.ArchiveMarker)
	}
	return a, err
}

// surveyContent is a survey that reads every file.
func (a *Archive) surveyContent() (*findings, error) {
	found, err := a.survey(a.checkContent)
	if err != nil {
		return nil, err
	}
	damaged, err := inspectAll(found.unsealed(), func(i *item) error {
		return blob.Ignore(fs.ErrNotExist, a.readWhole(i.path)) // it may have been sealed since
	})
	found.damaged = append(found.damaged, damaged...)
	return found, err
}

// unsealed returns the journal's segments that no sealed file has.
func (inv *inventory) unsealed() (items []*item) {
	sealed := inv.lastSealed()
	for _, file := range inv.journal {
		if firstIn(file) > sealed {
			items = append(items, &item{path: file, present: true})
		}
	}
	return items
}

func (a *Archive) checkContent(i *item) error {
	if err := a.checkSize(i); err != nil {
		return err
	}
	if _, err := manifest.Measure(i.path, i.last); err != nil || i.last == 0 {
		return err
	}
	return a.readWhole(i.path) // it may have been damaged before it was listed
}

// readWhole decodes each segment of a file.
func (a *Archive) readWhole(file string) error {
	c, err := a.openContainer(file)
	if err != nil {
		return err
	}
	defer c.Close()
	for index := range c.segments {
		if _, err := c.lastPublished(index); err != nil {
			return err
		}
	}
	return nil
}

// AcceptLoss lets the archive in dir be used again without what it has lost, and returns those faults.
// It deletes no message: damaged files move to the folder damaged. A file that is put back counts again.
func AcceptLoss(dir string) (accepted []Fault, err error) {
	a, err := openExisting(dir)
	if fault, ok := errors.AsType[Fault](err); ok && recordedID(dir) != "" {
		accepted = append(accepted, fault)
		a, err = restoreMarker(dir, recordedID(dir))
	}
	if err != nil {
		return nil, err
	}
	found, err := a.surveyContent()
	if err != nil {
		return nil, err
	}
	accepted = append(accepted, a.faultsOf(found)...)
	for _, fault := range found.damaged {
		if err := a.setAside(fault.Path); err != nil {
			return nil, err
		}
	}
	if err := a.giveUpMissing(); err != nil {
		return nil, err
	}
	if fault, ahead := errors.AsType[Fault](a.CheckClock(time.Now())); ahead {
		accepted = append(accepted, fault)
	}
	return accepted, errors.Join(a.Check(), a.Rewind(time.Now()))
}

func restoreMarker(dir, id string) (*Archive, error) {
	if err := blob.At(dir).Replace(markerPath(dir), markerContent(id)); err != nil {
		return nil, err
	}
	return Open(dir)
}

// setAside moves a file to the folder damaged.
func (a *Archive) setAside(file string) error {
	source, err := a.store.Open(file)
	if err != nil {
		return err
	}
	defer source.Close()
	kept := blob.Join(a.Dir, damagedFolder, dayOf(file), path.Base(file))
	if err := a.store.Replace(kept, blob.From(source)); err != nil {
		return err
	}
	return a.store.Remove(file)
}

// giveUpMissing records all lost segments as accepted, and unlists lost corrections.
func (a *Archive) giveUpMissing() error {
	found, err := a.survey(a.checkSize)
	if err != nil {
		return err
	}
	head, err := a.Head()
	if err != nil {
		return err
	}
	if head.Number < found.lastKnown() { // a lost segment's number must not be used again
		head.Number = found.lastKnown()
		if _, err := a.Append(head, 0, nil); err != nil {
			return err
		}
	}
	lost := slices.Clone(found.lostSpans)
	for _, i := range found.lostFiles {
		if i.last > 0 {
			lost = append(lost, i.span())
		} else if err := i.entry.Remove(); err != nil {
			return err
		}
	}
	for _, s := range lost {
		if err := a.addRecord(fmt.Sprintf(acceptedFormat, s.first, s.last)); err != nil {
			return err
		}
	}
	return nil
}
