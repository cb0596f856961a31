package manifest

import (
	"fmt"

	"tallyline/io/blob"
)

// Fault is something wrong with an archive, and how to repair it.
type Fault struct{ Path, Problem, Repair string }

func (f Fault) Error() string { return f.Path + ": " + f.Problem + "; " + f.Repair }

// Loss is the fault of a file or folder of the archive in dir that only a copy can mend.
func Loss(dir, path, problem string) Fault {
	const repair = "restore it from a copy, or run `tallyline verify --archive %s --accept-loss` to go on without it"
	return Fault{Path: path, Problem: problem, Repair: fmt.Sprintf(repair, dir)}
}

func (e Entry) damaged(problem string) Fault {
	return Loss(blob.Join(blob.Dir(e.Path), ".."), e.Path, "the file is damaged: "+problem)
}

// CheckSize returns a Fault unless the size is the entry's.
func (e Entry) CheckSize(size int64) error {
	if size != e.Size {
		return e.damaged(fmt.Sprintf("it has %d bytes, and was written with %d", size, e.Size))
	}
	return nil
}

// Open opens any file. If the file has an entry and differs from it, then Open, or the Read that
// reaches its end, fails with a Fault.
func Open(path string) (blob.File, error) {
	entry, err := Lookup(path)
	if err != nil {
		return nil, err
	}
	file, err := blob.At(path).Open(path)
	if err != nil || entry == nil {
		return file, err
	}
	if err := entry.CheckSize(file.Size()); err != nil {
		_ = file.Close() // it was only opened
		return nil, err
	}
	return &checkedFile{File: file, entry: *entry}, nil
}

type checkedFile struct {
	blob.File
	entry Entry
	read  Summer
}

func (f *checkedFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	_, _ = f.read.Write(p[:n]) // which cannot fail
	if f.read.size == f.entry.Size && f.read.Entry(f.entry.Path, f.entry.Last) != f.entry {
		return n, f.entry.damaged("its checksum is not the one that it was written with")
	}
	return n, err
}

// Fd lets a reader advise the system's cache. It is invalid unless the file is on disk.
func (f *checkedFile) Fd() uintptr {
	if disk, ok := f.File.(interface{ Fd() uintptr }); ok {
		return disk.Fd()
	}
	return ^uintptr(0)
}
