package pipelines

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

// folderOfRun returns a folder that this program shares with the workers of a run.
func (r *run) folderOfRun(id, name string) string {
	return blob.Join(cmp.Or(r.Shared, r.writer.Staging()), id, name)
}

func (r *run) folder(name string) string { return r.folderOfRun(r.row.RunID, name) }

func (r *run) makeFolders() error {
	r.job.Reports, r.job.Output = r.folder("reports"), r.folder("output")
	// Else there is no scratch folder: a cluster's shuffle is made for blocks, and is faster.
	switch {
	case r.Runner.InProcess():
		r.job.Scratch = filepath.Join(r.writer.Staging(), "scratch")
	case r.job.Kind == tables.Settle: // which exports the ledger there
		if r.job.Scratch = r.folder("scratch"); blob.IsRemote(r.Shared) {
			return errors.New("settle runs on Prism, or on Flink with workers that share a disk with it; give a local --temp_location")
		}
	}
	if own := r.folder(""); !blob.IsRemote(own) { // --temp_location may be open to all
		if err := blob.MakePrivateFolder(own); err != nil {
			return err
		}
	}
	for _, dir := range []string{r.job.Scratch, r.folder("scratch"), r.job.Reports, r.job.Output} {
		if dir == "" || blob.IsRemote(dir) {
			continue
		}
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
	}
	return nil
}

// share returns paths at which workers can read some files of the writer's staging folder.
func (r *run) share(localFiles []string) ([]string, error) {
	if r.Shared == "" {
		return localFiles, nil
	}
	shared := make([]string, len(localFiles))
	var copies errgroup.Group
	copies.SetLimit(blob.Parallel)
	for i, path := range localFiles {
		r.sharedFiles++
		shared[i] = blob.Join(r.folder("shared"), fmt.Sprint(r.sharedFiles), filepath.Base(path))
		copies.Go(func() error { return blob.Copy(path, shared[i]) })
	}
	if err := copies.Wait(); err != nil {
		return nil, fmt.Errorf("copying to --temp_location: %w", err)
	}
	return shared, nil
}
