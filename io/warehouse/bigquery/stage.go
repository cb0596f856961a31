package bigquery

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	gcp "cloud.google.com/go/bigquery"
	"golang.org/x/sync/errgroup"

	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

const (
	stagedLifetime = 24 * time.Hour
	loadsAtOnce    = 4
)

// stagedTable holds rows on their way into a table.
type stagedTable struct {
	name   string
	target tables.Description
	digest []byte
}

func digestOf(staged []stagedTable) string {
	hash := sha256.New()
	for _, table := range staged {
		fmt.Fprintf(hash, "%s %x\n", table.target.Name, table.digest)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// stage loads each table's files in one job, whatever their number, to stay far below the quota of
// load jobs. It works in dir. The caller drops the result, also after an error.
func (c connection) stage(ctx context.Context, dir string, files []tally.Output) ([]stagedTable, error) {
	byTable := map[string][]string{}
	for _, file := range files {
		byTable[file.Table] = append(byTable[file.Table], file.Path)
	}
	var staged []stagedTable
	prefix := ownPrefix + "staged_" + strings.ToLower(rand.Text()[:12]) + "_"
	for _, name := range slices.Sorted(maps.Keys(byTable)) {
		target, err := describe(name)
		if err != nil {
			return nil, err
		}
		staged = append(staged, stagedTable{name: prefix + name, target: target})
	}
	loads, ctx := errgroup.WithContext(ctx)
	loads.SetLimit(loadsAtOnce)
	for i := range staged {
		loads.Go(func() (err error) {
			table := &staged[i]
			path := filepath.Join(dir, table.name)
			defer os.Remove(path)
			if table.digest, err = concatenate(table.target, byTable[table.target.Name], path); err != nil {
				return err
			}
			return c.load(ctx, *table, path)
		})
	}
	return staged, loads.Wait()
}

// concatenate writes the rows of some files into one, and returns a hash of that.
func concatenate(table tables.Description, paths []string, merged string) ([]byte, error) {
	file, err := os.Create(merged)
	if err != nil {
		return nil, err
	}
	defer file.Close() // only matters after an error
	hash := sha256.New()
	rows := newRowWriter(io.MultiWriter(file, hash), table.Columns)
	for _, path := range paths {
		if err := eachRow(path, table, rows.write); err != nil {
			return nil, err
		}
	}
	if err := rows.close(); err != nil {
		return nil, err
	}
	return hash.Sum(nil), file.Close()
}

// load replaces the table's rows, so a repeat does no harm.
func (c connection) load(ctx context.Context, table stagedTable, path string) error {
	action := "load rows for " + table.target.Name + " into"
	err := c.call(ctx, action, func(ctx context.Context) error {
		return unlessExists(c.table(table.name).Create(ctx, &gcp.TableMetadata{
			Schema: schemaOf(inFileOrder(table.target.Columns)), ExpirationTime: time.Now().Add(stagedLifetime),
		}))
	})
	if err != nil {
		return err
	}
	return c.try(ctx, action, func() error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		source := gcp.NewReaderSource(file)
		source.SourceFormat = gcp.Parquet
		loader := c.table(table.name).LoaderFrom(source)
		loader.CreateDisposition = gcp.CreateNever
		loader.WriteDisposition = gcp.WriteTruncate
		// The default, NUMERIC, has only nine decimals.
		loader.DecimalTargetTypes = []gcp.DecimalTargetType{gcp.BigNumericTargetType}
		job, err := loader.Run(ctx)
		if err != nil {
			return err
		}
		return blameRows(finish(ctx, job))
	})
}

func (c connection) insertion(table stagedTable) string {
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %[3]s",
		c.relation(table.target.Name), columnList(table.target), c.relation(table.name))
}

func (c connection) drop(ctx context.Context, staged []stagedTable) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callPatience)
	defer cancel()
	for _, table := range staged {
		_ = c.table(table.name).Delete(ctx) // it expires anyway
	}
}
