package settle

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"tallyline/internal/run"
	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/document"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/schemas/wire"
	"tallyline/transforms/clear"
	"tallyline/transforms/clear/intake"
)

// storedLedger is what earlier runs have left in the warehouse, as files that workers can read:
// an index, or else exports.
type storedLedger struct {
	index               *clear.Index
	versions, standings []files.File
}

var errNoStatements = errors.New("--statements found no closed statement lines; close a period first")

// prepareSettlement finds the index or exports the ledger, adds any statements to the files, and ranks those.
func (r *settling) prepareSettlement(ctx context.Context, terms *clear.Terms, o *Options, last settled) (stored storedLedger, err error) {
	ranks := map[string]int64{}
	if o.Statements && len(r.Before.Runs) == 0 {
		return stored, errNoStatements
	}
	if o.Statements || last.RunID != "" {
		reader, err := r.Warehouse.Read(ctx)
		if err != nil {
			return stored, err
		}
		defer reader.Close()
		if o.Statements {
			err = addStatements(ctx, r.Run, reader, o)
		}
		if err == nil && last.RunID != "" && len(o.Files) > 0 {
			err = readRanks(ctx, reader, ranks)
		}
		if err == nil {
			err = rankFiles(r.Run, terms, o, ranks)
		}
		o.Rebuild = o.Rebuild || len(terms.Remapped) > 0
		if err == nil && last.RunID != "" {
			stored, err = r.findLedger(ctx, reader, o, last)
		}
		return stored, err
	}
	return stored, rankFiles(r.Run, terms, o, ranks)
}

func (r *settling) findLedger(ctx context.Context, reader warehouse.Reader, o *Options, last settled) (stored storedLedger, err error) {
	if !o.Rebuild {
		err = r.inheritIndex(ctx, reader, last)
	}
	switch {
	case err != nil:
	case r.resumes(o):
		r.behind, err = r.index.Behind(ctx, reader, r.terms)
	case r.index != nil && r.Shared == "": // else the workers may not see its folder
		stored.index = r.index
	default:
		if stored.versions, err = clear.Versions.Export(ctx, reader, r.Job.Scratch); err == nil {
			stored.standings, err = clear.Standings.Export(ctx, reader, r.Job.Scratch)
		}
	}
	return stored, err
}

func readRanks(ctx context.Context, reader warehouse.Reader, ranks map[string]int64) error {
	return warehouse.Each(ctx, reader, "SELECT digest, snapshot_at FROM document_files ORDER BY run_id", func(cells []warehouse.Cell) error {
		at, err := time.Parse(time.RFC3339, cells[1].Text)
		ranks[cells[0].Text] = at.UnixMicro()
		return err
	})
}

// rankFiles gives a file the rank that its content had before, so that reading an old export again
// undoes nothing.
func rankFiles(r *run.Run, terms *clear.Terms, o *Options, ranks map[string]int64) error {
	reader := terms.NewReader()
	remapping := newRemapping(r.Before, reader, r.Config, r.Row.ConfigDigest)
	if o.Leftovers != KeepLeftovers {
		terms.Remapped = remapping.found
	}
	knownPaths := map[string]bool{}
	for _, source := range settledSources(r.Before) {
		knownPaths[source.Path] = true
	}
	for _, file := range o.Files {
		absolute, err := blob.Absolute(file.Path)
		if err != nil {
			return err
		}
		absolute = files.Label(absolute) // as sources has it
		var digest string
		if len(ranks) > 0 && (o.SnapshotAt.IsZero() || len(remapping.others) > 0) {
			if _, digest, err = files.Identify(file.Path, reader.Hints(file.Path)); err != nil {
				return err
			}
		}
		rank := ranks[digest]
		if !o.SnapshotAt.IsZero() {
			rank = o.SnapshotAt.UnixMicro()
		}
		remapping.addFile(absolute, digest, o.ArchiveOf(file) != nil)
		terms.Files = append(terms.Files, document.File{
			Path:         files.Label(file.Path),
			Source:       document.SourceOf(absolute),
			Rank:         cmp.Or(rank, int64(r.Row.StartedAt)),
			RankStated:   !o.SnapshotAt.IsZero(),
			KnownPath:    knownPaths[absolute],
			KnownContent: rank != 0,
		})
	}
	return nil
}

// settledSources returns what published runs of settle have read, oldest first.
func settledSources(before *tables.Catalog) []tables.Source {
	published := map[string]bool{}
	for _, run := range before.Runs {
		if run.Kind == tables.Settle && run.State == tables.Published {
			published[run.RunID] = true
		}
	}
	sources := slices.DeleteFunc(slices.Clone(before.Sources), func(s tables.Source) bool { return !published[s.RunID] })
	slices.SortStableFunc(sources, func(a, b tables.Source) int { return cmp.Compare(a.RunID, b.RunID) })
	return sources
}

// mappingOf numbers a config, so that the number rises whenever the config changes.
func mappingOf(digest string, runs []tables.Run) int64 {
	var lastWithOther int64
	for _, run := range runs {
		if run.Kind == tables.Settle && run.State != tables.Failed && run.ConfigDigest != digest {
			lastWithOther = max(lastWithOther, run.Revision)
		}
	}
	return lastWithOther + 1
}

func writeRanks(r *run.Run, terms *clear.Terms, sources []tables.Source) ([]tally.Output, error) {
	if len(sources) == 0 {
		return nil, nil
	}
	var rows []tables.DocumentFile
	for i, source := range sources {
		rank := tables.Micros(terms.Files[i].Rank)
		rows = append(rows, tables.DocumentFile{RunID: r.Row.RunID, Digest: source.Digest, SnapshotAt: rank})
	}
	path, err := rowfile.Write(r.Job.Output, tables.DocumentFiles, rows)
	return []tally.Output{{Table: tables.DocumentFiles.Name, Path: path}}, err
}

const statementTotals = "SELECT tenant_id, period, currency, SUM(amount) AS amount FROM statement_lines GROUP BY tenant_id, period, currency"

// addStatements writes a bill for each tenant, period and currency, dated the period's last day.
// Closed lines never change, so all have one version.
func addStatements(ctx context.Context, r *run.Run, reader warehouse.Reader, o *Options) error {
	var bills []byte
	err := warehouse.Each(ctx, reader, statementTotals, func(cells []warehouse.Cell) error {
		tenant := cells[0].Text
		period := cells[1].Text
		currency := cells[2].Text
		month, err := time.Parse("2006-01", period)
		bills = wire.AppendQuoted(append(bills, `{"kind":"bill","version":1,"id":`...), tenant+"/"+period+"/"+currency)
		for _, field := range [][2]string{
			{"party_id", tenant}, {"tenant_id", tenant}, {"date", month.AddDate(0, 1, -1).Format(time.DateOnly)}, {"amount", cells[3].Text}, {"currency", currency},
		} {
			bills = wire.AppendQuoted(append(wire.AppendQuoted(append(bills, ','), field[0]), ':'), field[1])
		}
		bills = append(bills, "}\n"...)
		return err
	})
	if err != nil {
		return err
	}
	if len(bills) == 0 {
		return errNoStatements
	}
	path := filepath.Join(r.Job.Scratch, intake.Statements)
	o.Files = append(slices.Clip(o.Files), files.File{Path: path, Size: int64(len(bills))})
	return os.WriteFile(path, bills, 0o666)
}
