package bigquery

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

type writer struct {
	connection
	lock        *lease
	settings    warehouse.Settings
	staging     string
	compactedAt time.Time
}

// Lock implements warehouse.Warehouse.
func (d *Dataset) Lock(
	ctx context.Context, kind string, settings warehouse.Settings, waiting func(holder string),
) (warehouse.Writer, error) {
	c, err := d.connect()
	if err != nil {
		return nil, err
	}
	if err := c.create(ctx); err != nil {
		return nil, err
	}
	if err := c.migrate(ctx, settings, false); err != nil {
		return nil, err
	}
	w := &writer{connection: c, settings: settings}
	if w.lock, err = c.acquire(ctx, kind, waiting); err != nil {
		return nil, err
	}
	// The writer that this one waited for may have fixed the settings.
	if err := c.migrate(ctx, settings, false); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	if w.staging, err = d.newStaging(kind); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	if kind == tables.Stream {
		d.streamToken.Store(w.lock.token)
	}
	return w, nil
}

// newStaging makes a temporary folder, and removes those that killed writers of the kind left on this machine.
func (d *Dataset) newStaging(kind string) (string, error) {
	prefix := fmt.Sprintf("tallyline-%s-%.8x-", kind, sha256.Sum256([]byte(os.Getenv(restVariable)+d.String())))
	entries, _ := os.ReadDir(os.TempDir()) // tidying may fail without harm
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			_ = os.RemoveAll(filepath.Join(os.TempDir(), entry.Name()))
		}
	}
	return os.MkdirTemp("", prefix)
}

func (w *writer) Staging() string { return w.staging }

func (w *writer) Close() error { return errors.Join(os.RemoveAll(w.staging), w.lock.release()) }

// Advance implements warehouse.Writer.
func (w *writer) Advance(ctx context.Context, progress tables.Progress) error {
	const action = "commit progress to"
	insertion := w.progressInsertion(progress) + " WHERE " + w.lock.held()
	if err := w.lock.transact(ctx, action, insertion); err != nil {
		return err
	}
	// A token never comes back, so a lock that is held now was held in the transaction.
	return w.checkHeld(ctx, action, w.lock.kind, w.lock.token)
}

// progressInsertion spells the row out, since a load job for each tick would run into their quota.
func (w *writer) progressInsertion(p tables.Progress) string {
	stamp := "CAST(NULL AS STRING)"
	if p.Stamp != nil {
		stamp = quote(*p.Stamp)
	}
	return fmt.Sprintf(
		"INSERT INTO %s (run_id, archive, folder, segment, complete_through, segment_stamp) "+
			"SELECT %s, %s, %s, %d, TIMESTAMP_MICROS(%d), %s FROM %s",
		w.relation(tables.ProgressLog.Name),
		quote(p.RunID), quote(p.Archive), quote(p.Folder), p.Segment, p.Through, stamp, w.lock.row())
}

// Catalog reads table by table, and again if a writer of another kind published meanwhile.
func (w *writer) Catalog(ctx context.Context) (*tables.Catalog, error) {
	if err := w.requireRows(ctx, reliedOnBy(w.lock.kind), "TRUE"); err != nil {
		return nil, err
	}
	before, err := w.countCommits(ctx)
	if err != nil {
		return nil, err
	}
	for {
		catalog, err := w.readCatalog(ctx)
		if err != nil {
			return nil, err
		}
		after, err := w.countCommits(ctx)
		if err != nil || after == before {
			return catalog, err
		}
		before = after
	}
}

func (w *writer) countCommits(ctx context.Context) (int64, error) {
	count := "SELECT COUNT(*) AS commits FROM " + w.relation(commitsTable.Name)
	row, err := queryRow[struct{ Commits int64 }](ctx, w.connection, "read the catalog of", count)
	return row.Commits, err
}

func (w *writer) readCatalog(ctx context.Context) (*tables.Catalog, error) {
	dir, err := os.MkdirTemp(w.staging, "catalog-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	return rowfile.ReadCatalog(func(name string) ([]string, error) {
		table, err := describe(name)
		if err != nil {
			return nil, err
		}
		path := filepath.Join(dir, name+rowfile.Extension)
		all := "SELECT " + columnList(table) + " FROM " + w.relation(name)
		return []string{path}, w.export(ctx, "read the catalog of", all, path)
	})
}

// Publish loads the rows into tables that no view reads, and copies them in one transaction.
func (w *writer) Publish(ctx context.Context, files []tally.Output, catalog *tables.Catalog) error {
	const action = "publish to"
	if err := w.checkHeld(ctx, action, w.lock.kind, w.lock.token); err != nil {
		return err
	}
	if err := w.migrate(ctx, w.settings, !catalog.Failed()); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(w.staging, "commit-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	records, err := rowfile.WriteCatalog(dir, catalog)
	if err != nil {
		return err
	}
	staged, err := w.stage(ctx, dir, append(records, files...))
	defer w.drop(ctx, staged)
	if err != nil {
		return err
	}
	name := catalog.Runs[0].RunID + "." + catalog.Runs[0].State
	digest := digestOf(staged)
	err = w.lock.transact(ctx, action, w.commitStatements(name, digest, staged)...)
	// The answer may have been lost, and a writer without the lock commits nothing without an error.
	// Only the table of commits says what happened.
	commit, readErr := queryRow[struct{ Digest string }](ctx, w.connection, "confirm the commit "+name+" in",
		fmt.Sprintf("SELECT digest FROM %s WHERE name = %s", w.relation(commitsTable.Name), quote(name)))
	switch {
	case commit.Digest == digest:
		return nil
	case commit.Digest != "":
		return fmt.Errorf("%s already has a commit %s, of other rows", w, name)
	case err != nil:
		return err
	case readErr != nil:
		return readErr
	}
	return explain(action+" "+w.String(), errLostLock)
}

// commitStatements do nothing if the lock has been lost or the commit is there, so they can be repeated.
func (w *writer) commitStatements(name, digest string, staged []stagedTable) (statements []string) {
	commits := w.relation(commitsTable.Name)
	allowed := fmt.Sprintf("%s AND NOT EXISTS (SELECT 1 FROM %s WHERE name = %s)", w.lock.held(), commits, quote(name))
	for _, table := range staged {
		statements = append(statements, w.insertion(table)+" WHERE "+allowed)
	}
	statements = append(statements, w.counting(staged)+" WHERE "+allowed)
	record := fmt.Sprintf("INSERT INTO %s (%s) SELECT %s, %s, CURRENT_TIMESTAMP() FROM %s WHERE %s",
		commits, columnList(commitsTable), quote(name), quote(digest), w.lock.row(), allowed)
	return append(statements, record)
}
