package settle

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"tallyline/io/notice"
	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
	"tallyline/transforms/clear/diskindex"
	"tallyline/transforms/clear/ledger"
)

// indexCache decides when a warehouse's index can be trusted.
type indexCache struct {
	dir string
	// open, unless it is nil, has all of the warehouse's documents.
	open *diskindex.Index
	// inherited says that it is the work of an earlier run.
	inherited bool
}

// indexFolder is within a local warehouse. For another it is in the user's cache or, failing that,
// in the staging folder, which lasts as long as the run.
func indexFolder(warehouseLocation, staging string) string {
	const name = "settle-index"
	if filepath.IsAbs(warehouseLocation) {
		return filepath.Join(warehouseLocation, name)
	}
	cache, err := os.UserCacheDir()
	cache = filepath.Join(cache, "tallyline")
	if err != nil || os.MkdirAll(cache, 0o700) != nil {
		return filepath.Join(staging, name)
	}
	return filepath.Join(cache, fmt.Sprintf("%s-%.8x", name, sha256.Sum256([]byte(warehouseLocation))))
}

// inherit opens an earlier run's index and brings it up to date, if its documents then come to the
// warehouse's results.
func (c *indexCache) inherit(
	ctx context.Context, reader warehouse.Reader, scratch string,
	terms *ledger.Terms, catalog *tables.Catalog, last lastRun,
) error {
	c.open = diskindex.Open(c.dir, terms)
	if c.open == nil {
		return nil
	}
	if last.digest != c.open.Digest || last.cleared < c.open.Horizon || !hasReached(catalog, c.open.Through) {
		c.close()
		return nil
	}
	c.inherited = true
	caughtUp, err := c.open.CatchUp(ctx, reader, scratch, last.Point)
	if err == nil && !caughtUp {
		c.close()
	}
	return err
}

// replace builds the index from the layers of a run over the whole ledger.
func (c *indexCache) replace(terms *ledger.Terms, runID string, layers []diskindex.Layer) (err error) {
	c.close()
	c.open, err = diskindex.Build(c.dir, terms, runID, layers)
	return err
}

func (c *indexCache) close() {
	if c.open != nil {
		_ = c.open.Close() // its files were only read
	}
	c.open = nil
	c.inherited = false
}

// orReopen turns an error into errReopen if an inherited index was found damaged. A fault of a new
// index could recur for ever, so that stays an error.
func (c *indexCache) orReopen(err error) error {
	if err == nil || !c.inherited || !c.open.Discarded() {
		return err
	}
	notice.Printf("The ledger's index in %s is damaged, which loses nothing. Building another.", c.dir)
	return errReopen
}

// partiesBehind returns the parties whose standing may differ between terms.Cleared and terms.AsOf:
// those with documents dated in between, and those that a new month blocks.
func partiesBehind(
	ctx context.Context, reader warehouse.Reader, index *diskindex.Index, terms *ledger.Terms,
) (map[string]bool, error) {
	if terms.Cleared == terms.AsOf {
		return nil, nil
	}
	behind, err := index.PartiesDated(terms.Cleared, terms.AsOf)
	limit := terms.NewRule(terms.AsOf).BlockedBefore()
	if err != nil || limit == terms.NewRule(terms.Cleared).BlockedBefore() {
		return behind, err
	}
	query := fmt.Sprintf("SELECT party FROM arrears WHERE NOT blocked AND oldest_open_date < DATE '%s'", limit)
	return behind, warehouse.Each(ctx, reader, query, func(cells []warehouse.Cell) error {
		behind[cells[0].Text] = true
		return nil
	})
}
