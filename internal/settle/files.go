package settle

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"tallyline/internal/run"
	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/io/warehouse"
	"tallyline/schemas/document"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/clear/ledger"
	"tallyline/transforms/clear/mapping"
)

// describeFiles tells the terms what earlier runs knew of the options' files. A file gets the rank
// that its content had before, so that reading an old export again undoes nothing.
func describeFiles(
	terms *ledger.Terms, o *Options, before *tables.Catalog, row *tables.Run, ranks map[string]int64,
) error {
	reader := terms.NewReader()
	remapping := newRemapping(before, terms)
	knownPaths := map[string]bool{}
	for _, reading := range remapping.readings {
		knownPaths[reading.Path] = true
	}
	rankStated := !o.SnapshotAt.IsZero()
	needsDigests := len(ranks) > 0 && (!rankStated || len(remapping.others) > 0)
	for _, file := range o.Files {
		path, err := blob.Absolute(file.Path)
		if err != nil {
			return err
		}
		path = files.Label(path) // as the catalog has it
		var digest string
		if needsDigests {
			if _, digest, err = files.Identify(file.Path, reader.Hints(file.Path)); err != nil {
				return err
			}
		}
		rank := ranks[digest]
		if rankStated {
			rank = o.SnapshotAt.UnixMicro()
		}
		untraced := remapping.addFile(path, digest, o.ArchiveOf(file) != nil)
		terms.Files = append(terms.Files, document.File{
			Path:         files.Label(file.Path),
			Source:       sourceOf(path),
			Rank:         cmp.Or(rank, int64(row.StartedAt)),
			RankStated:   rankStated,
			KnownPath:    knownPaths[path],
			KnownContent: rank != 0,
			Untraced:     untraced,
		})
	}
	if o.Leftovers != KeepLeftovers {
		terms.Remapped = remapping.found
	}
	return nil
}

// readRanks returns the last rank of each content that was read, by its digest.
func readRanks(ctx context.Context, reader warehouse.Reader) (map[string]int64, error) {
	const query = "SELECT digest, snapshot_at FROM document_files ORDER BY run_id"
	ranks := map[string]int64{}
	return ranks, warehouse.Each(ctx, reader, query, func(cells []warehouse.Cell) error {
		at, err := time.Parse(time.RFC3339, cells[1].Text)
		ranks[cells[0].Text] = at.UnixMicro()
		return err
	})
}

// writeRanks takes the run's files and their sources, in the same order.
func writeRanks(j *job.Job, read []document.File, sources []tables.Source) ([]tally.Output, error) {
	var rows []tables.DocumentFile
	for i, source := range sources {
		rank := tables.Micros(read[i].Rank)
		rows = append(rows, tables.DocumentFile{RunID: j.RunID, Digest: source.Digest, SnapshotAt: rank})
	}
	return run.StageRows(j.Output, tables.DocumentFiles, rows)
}

// sourceOf gives the bills of statements one source, wherever a run has put their scratch file.
func sourceOf(path string) document.Source {
	if filepath.Base(path) == mapping.StatementsFile {
		return document.SourceOf(mapping.StatementsFile)
	}
	return document.SourceOf(path)
}
