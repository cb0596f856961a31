package bigquery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	gcp "cloud.google.com/go/bigquery"
	"google.golang.org/api/iterator"

	"tallyline/io/notice"
	"tallyline/schemas/tables"
)

const (
	ownPrefix       = "tallyline_"
	partitionColumn = "day"
)

var commitsTable = tables.Description{
	Name: ownPrefix + "commits", Doc: "What Tallyline has published, so that it publishes nothing twice.",
	Columns: []tables.Column{
		{Name: "name", Type: tables.Text, Doc: "The run's id and state."},
		{Name: "digest", Type: tables.Text, Doc: "A hash of the rows."},
		{Name: "committed_at", Type: tables.Timestamp, Doc: "When the transaction began."},
	},
}

var fieldTypes = map[tables.ColumnType]gcp.FieldType{
	tables.Text:      gcp.StringFieldType,
	tables.Integer:   gcp.IntegerFieldType,
	tables.Boolean:   gcp.BooleanFieldType,
	tables.Decimal:   gcp.BigNumericFieldType,
	tables.Date:      gcp.DateFieldType,
	tables.Timestamp: gcp.TimestampFieldType,
}

// clusterColumns are those that queries filter by, the most common first.
var clusterColumns = []string{"meter", "tenant_id", "party", "window_start", "period", "run_id"}

func describe(name string) (tables.Description, error) {
	for _, table := range tables.All() {
		if table.Name == name {
			return table, nil
		}
	}
	return tables.Description{}, notice.Permanent(fmt.Errorf("internal error: there is no table %q", name))
}

func columnIndex(table tables.Description, name string) int {
	return slices.IndexFunc(table.Columns, func(column tables.Column) bool { return column.Name == name })
}

// partitionIndex returns the place of the column that a table is partitioned by, or -1.
func partitionIndex(table tables.Description) int {
	if i := columnIndex(table, partitionColumn); i >= 0 && table.Columns[i].Type == tables.Date {
		return i
	}
	return -1
}

// schemaOf leaves every column nullable, as one that is added later has to be.
func schemaOf(columns []tables.Column) gcp.Schema {
	schema := make(gcp.Schema, len(columns))
	for i, column := range columns {
		schema[i] = &gcp.FieldSchema{Name: column.Name, Type: fieldTypes[column.Type], Description: column.Doc}
	}
	return schema
}

func metadataOf(table tables.Description) *gcp.TableMetadata {
	metadata := &gcp.TableMetadata{Description: table.Doc, Schema: schemaOf(table.Columns)}
	if partitionIndex(table) >= 0 {
		metadata.TimePartitioning = &gcp.TimePartitioning{Type: gcp.DayPartitioningType, Field: partitionColumn}
	}
	const mostClusterColumns = 4
	absent := func(name string) bool { return columnIndex(table, name) < 0 }
	present := slices.DeleteFunc(slices.Clone(clusterColumns), absent)
	if len(present) > 0 {
		metadata.Clustering = &gcp.Clustering{Fields: present[:min(len(present), mostClusterColumns)]}
	}
	return metadata
}

// ensureDataset needs no right to create datasets if this one exists.
func (c connection) ensureDataset(ctx context.Context) error {
	return c.call(ctx, "prepare", func(ctx context.Context) error {
		has, err := c.dataset().Metadata(ctx)
		if hasStatus(err, http.StatusNotFound) {
			metadata := &gcp.DatasetMetadata{Location: c.region, Description: "A Tallyline warehouse."}
			return unlessExists(c.dataset().Create(ctx, metadata))
		}
		if err == nil && (has.DefaultTableExpiration != 0 || has.DefaultPartitionExpiration != 0) {
			return errors.New("the dataset lets tables or partitions expire, which would delete numbers; " +
				"remove its default expiration, or use another dataset")
		}
		return err
	})
}

func unlessExists(err error) error {
	if hasStatus(err, http.StatusConflict) {
		return nil
	}
	return err
}

// relations returns the names of the dataset's tables and views.
func (c connection) relations(ctx context.Context) (present map[string]bool, err error) {
	err = c.call(ctx, "list the tables of", func(ctx context.Context) error {
		present = map[string]bool{}
		for list := c.dataset().Tables(ctx); ; {
			table, err := list.Next()
			if errors.Is(err, iterator.Done) {
				return nil
			} else if err != nil {
				return err
			}
			present[table.TableID] = true
		}
	})
	return present, err
}

// ensureTable creates a table, or adds the columns that it lacks. It drops none: they may be a newer program's.
func (c connection) ensureTable(ctx context.Context, table tables.Description) error {
	return c.call(ctx, "prepare "+table.Name+" in", func(ctx context.Context) error {
		has, err := c.table(table.Name).Metadata(ctx)
		if hasStatus(err, http.StatusNotFound) {
			return unlessExists(c.table(table.Name).Create(ctx, metadataOf(table)))
		} else if err != nil {
			return err
		}
		schema, changed, err := withColumns(has.Schema, table.Columns)
		if err != nil || !changed && has.Description == table.Doc {
			return err
		}
		update := gcp.TableMetadataToUpdate{Description: table.Doc, Schema: schema}
		_, err = c.table(table.Name).Update(ctx, update, has.ETag)
		return err
	})
}

// withColumns adds the columns that a schema lacks, and brings their descriptions up to date.
func withColumns(schema gcp.Schema, columns []tables.Column) (_ gcp.Schema, changed bool, err error) {
	for _, wanted := range schemaOf(columns) {
		i := slices.IndexFunc(schema, func(field *gcp.FieldSchema) bool { return field.Name == wanted.Name })
		switch {
		case i < 0:
			schema = append(schema, wanted)
			changed = true
		case schema[i].Type != wanted.Type:
			return nil, false, fmt.Errorf("its column %s is %s, not %s; restore the column, or use a new dataset",
				wanted.Name, schema[i].Type, wanted.Type)
		case schema[i].Description != wanted.Description:
			schema[i].Description = wanted.Description
			changed = true
		}
	}
	return schema, changed, nil
}

// ensureView changes a view in place, which keeps the grants on it.
func (c connection) ensureView(ctx context.Context, view tables.View) error {
	return c.call(ctx, "prepare "+view.Name+" in", func(ctx context.Context) error {
		err := c.table(view.Name).Create(ctx, &gcp.TableMetadata{Description: view.Doc, ViewQuery: view.SQL})
		if hasStatus(err, http.StatusConflict) {
			change := gcp.TableMetadataToUpdate{Description: view.Doc, ViewQuery: view.SQL, UseLegacySQL: false}
			_, err = c.table(view.Name).Update(ctx, change, "")
		}
		return err
	})
}
