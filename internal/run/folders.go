package run

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"tallyline/io/blob"
	"tallyline/schemas/tables"
)

// FolderOfRun returns a folder that this program shares with the workers of a run.
func (r *Run) FolderOfRun(id, name string) string {
	return blob.Join(cmp.Or(r.Shared, r.Writer.Staging()), id, name)
}

// Folder is FolderOfRun for this run.
func (r *Run) Folder(name string) string { return r.FolderOfRun(r.Row.RunID, name) }

// MakeFolders makes the folders that the run's workers write to, and names them in its job.
func (r *Run) MakeFolders() error {
	r.Job.Reports = r.Folder("reports")
	r.Job.Output = r.Folder("output")
	// On a cluster only settle needs a scratch folder: the cluster's own shuffle is faster.
	switch {
	case r.Runner.InProcess():
		r.Job.Scratch = filepath.Join(r.Writer.Staging(), "scratch")
	case r.Job.Kind == tables.Settle: // it exports the stored documents there
		r.Job.Scratch = r.Folder("scratch")
		if blob.IsRemote(r.Shared) {
			return errors.New("settle runs on Prism, or on Flink with workers that share a disk with it; " +
				"give a local --temp_location")
		}
	}
	own := r.Folder("")
	if !blob.IsRemote(own) { // --temp_location may be open to all
		if err := blob.MakePrivateFolder(own); err != nil {
			return err
		}
	}
	for _, dir := range []string{r.Job.Scratch, r.Folder("scratch"), r.Job.Reports, r.Job.Output} {
		if dir == "" || blob.IsRemote(dir) {
			continue
		}
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
	}
	return nil
}

// Share returns paths at which workers can read some files of the writer's staging folder.
func (r *Run) Share(localFiles []string) ([]string, error) {
	if r.Shared == "" {
		return localFiles, nil
	}
	shared := make([]string, len(localFiles))
	var copies errgroup.Group
	copies.SetLimit(blob.Parallel)
	for i, path := range localFiles {
		r.sharedFiles++
		shared[i] = blob.Join(r.Folder("shared"), fmt.Sprint(r.sharedFiles), filepath.Base(path))
		copies.Go(func() error { return blob.Copy(path, shared[i]) })
	}
	if err := copies.Wait(); err != nil {
		return nil, fmt.Errorf("copying to --temp_location: %w", err)
	}
	return shared, nil
}
