package blob

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// disk is the Store of local paths. gocloud.dev's fileblob cannot keep Store's promises: it syncs
// nothing, and two processes that create the same file can both succeed.
type disk struct{}

type diskFile struct {
	*os.File
	size int64
}

func (f diskFile) Size() int64 { return f.size }

func (disk) Open(path string) (File, error) {
	file, err := os.Open(path)
	if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG) { // no file can have that path
		err = &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return diskFile{file, info.Size()}, nil
}

// draftPrefix begins the name of a file that is being written, or whose writer died.
const draftPrefix = ".draft-"

func draftOf(path string) string { return filepath.Join(filepath.Dir(path), draftPrefix+rand.Text()) }

func (disk) Create(path string, write func(io.Writer) error) error {
	return writeDurably(path, write, os.Link) // which, unlike a rename, replaces nothing
}

func (disk) Replace(path string, write func(io.Writer) error) error {
	return writeDurably(path, write, os.Rename)
}

func writeDurably(path string, write func(io.Writer) error, name func(draft, path string) error) error {
	dir := filepath.Dir(path)
	if err := MakeFolder(dir); err != nil {
		return err
	}
	if err := writeWhole(path, write, name); err != nil {
		return err
	}
	return Sync(dir)
}

// writeWhole gives a draft its name once the content is durable.
func writeWhole(path string, write func(io.Writer) error, name func(draft, path string) error) error {
	draft, err := os.Create(draftOf(path))
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name()) // a draft is never read
	if err := errors.Join(write(draft), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return name(draft.Name(), path)
}

func (disk) Put(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	draft := draftOf(path)
	if err := os.WriteFile(draft, content, 0o666); err != nil {
		_ = os.Remove(draft) // if it was made at all
		return err
	}
	return os.Rename(draft, path)
}

func (disk) List(dir string) ([]Entry, error) {
	found, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var entries []Entry
	for _, entry := range found {
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) { // it was removed meanwhile
			continue
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, Entry{Path: filepath.Join(dir, entry.Name()), Size: info.Size(), IsDir: info.IsDir()})
	}
	return entries, err
}

func namesOnDisk(dir string) ([]string, error) {
	folder, err := os.Open(dir)
	var names []string
	if err == nil {
		defer folder.Close()
		names, err = folder.Readdirnames(0)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return names, err
}

// RemoveDeadDrafts deletes what killed writers have left in a folder. A live one writes more often than hourly.
func RemoveDeadDrafts(dir string) {
	if IsRemote(dir) { // where an unfinished upload leaves nothing
		return
	}
	names, _ := Names(dir, draftPrefix) // a draft that stays only takes up space
	for _, name := range names {
		draft := filepath.Join(dir, name)
		if info, err := os.Stat(draft); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(draft)
		}
	}
}

func (disk) Remove(path string) error { return Ignore(fs.ErrNotExist, os.Remove(path)) }

// MakeFolder makes a folder on disk, and any that it is in, durably.
func MakeFolder(dir string) error { return makeFolder(dir, 0o777) }

func makeFolder(dir string, mode fs.FileMode) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := MakeFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return Sync(filepath.Dir(dir))
}

// Sync makes a file on disk durable, or the names in a folder.
func Sync(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// MakePrivateFolder is MakeFolder for a folder that other users of the machine must not enter. What
// it holds keeps the usual modes, so one chmod shares it. A folder that is there is left as it is.
func MakePrivateFolder(dir string) error { return makeFolder(filepath.Clean(dir), 0o700) }
