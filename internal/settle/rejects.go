package settle

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"tallyline/internal/run"
	"tallyline/io/notice"
	"tallyline/io/warehouse"
	"tallyline/schemas/document"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/clear/ledger"
)

// keptPrefix begins the digest of a source that only holds kept rejects. Any file at its path mends them.
const keptPrefix = "kept from "

// replacedReadings returns the earlier readings that may have rejects, and whose paths now hold other
// files. A file that restates a row of the earlier one is taken for that file, mended.
func replacedReadings(before *tables.Catalog, now []tables.Source, restated map[document.Source]bool) []tables.Source {
	lastOfPath := map[string]tables.Source{}
	lastOfContent := map[string]tables.Source{}
	readings := readingsOf(before)
	for _, source := range slices.Concat(readings, now) {
		lastOfContent[source.Digest] = source
	}
	for _, source := range readings {
		lastOfPath[source.Path] = source
	}
	hasRejects := map[string]bool{}
	for _, row := range before.Runs {
		hasRejects[row.RunID] = hasRejects[row.RunID] || row.Rejected > 0
	}
	var replaced []tables.Source
	for _, source := range now {
		earlier := lastOfPath[source.Path]
		readSince := lastOfContent[earlier.Digest] != earlier
		mended := restated[document.SourceOf(source.Path)] || strings.HasPrefix(earlier.Digest, keptPrefix)
		if hasRejects[earlier.RunID] && !readSince && !mended {
			replaced = append(replaced, earlier)
		}
	}
	return replaced
}

// keepRejects lists the readings' rejects that have no id again, under paths of their own. Nothing
// else shows when such a row is mended, so it goes when its path is read with other content.
func keepRejects(
	ctx context.Context, house warehouse.Warehouse, j *job.Job, readings []tables.Source,
) (outputs []tally.Output, sources []tables.Source, err error) {
	if len(readings) == 0 {
		return nil, nil, nil
	}
	reader, err := house.Read(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer reader.Close()
	for _, reading := range readings {
		kept := tables.Source{
			RunID:  j.RunID,
			Source: withRunID(reading.Source, reading.RunID),
			Path:   withRunID(reading.Path, reading.RunID),
			Digest: keptPrefix + reading.RunID + " " + reading.Digest,
		}
		copies, err := copyRejects(ctx, reader, j, reading, kept)
		if err != nil {
			return nil, nil, err
		}
		if len(copies) > 0 {
			notice.Printf("%s is now another file. The earlier one's rejects without an id stay listed under %s; "+
				"to clear them, settle the mended rows from a file of that name.", reading.Source, kept.Source)
			outputs = append(outputs, copies...)
			sources = append(sources, kept)
		}
	}
	return outputs, sources, nil
}

func copyRejects(
	ctx context.Context, reader warehouse.Reader, j *job.Job, from, to tables.Source,
) (outputs []tally.Output, err error) {
	quote := reader.Dialect().Quote
	query := fmt.Sprintf(
		"SELECT key, reason, position, raw FROM reject_rows WHERE run_id = %s AND source = %s AND document_id IS NULL",
		quote(from.RunID), quote(from.Source))
	var rejects []tables.Reject
	err = ledger.EachStored(ctx, reader, j.Scratch, tables.RejectRows, query, func(row *tables.Reject) {
		row.RunID = to.RunID
		row.Source = to.Source
		rejects = append(rejects, *row)
	})
	if err != nil {
		return nil, err
	}
	return run.StageRows(j.Output, tables.RejectRows, rejects)
}

// withRunID keeps a file's stem and extensions, by which tables choose it.
func withRunID(file, runID string) string {
	dir, name := path.Split(file)
	stem, _, _ := strings.Cut(name, ".")
	return dir + stem + "." + runID + name[len(stem):]
}
