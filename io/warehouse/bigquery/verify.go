package bigquery

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
)

// BigQuery guards what it stores, but not against a DELETE or a dropped table. So each commit counts its rows.
var countsTable = tables.Description{
	Name: ownPrefix + "row_counts", Doc: "How many rows each commit added, so that a loss shows.",
	Columns: []tables.Column{
		{Name: "table_name", Type: tables.Text, Doc: "The table."},
		{Name: "run_id", Type: tables.Text, Doc: "The run that the rows name."},
		{Name: "row_count", Type: tables.Integer, Doc: "The number of rows."},
	},
}

// countedTables leaves out those whose rows expire.
func countedTables() []tables.Description {
	return slices.DeleteFunc(tables.All(), func(table tables.Description) bool {
		return slices.Contains(tables.Expiring(), table.Name) || columnIndex(table, "run_id") < 0
	})
}

// countRows selects rows of countsTable for a relation with rows of a table.
func (c connection) countRows(table, relation string) string {
	return fmt.Sprintf("SELECT %s AS table_name, run_id, COUNT(*) AS row_count FROM %s GROUP BY run_id",
		quote(table), c.relation(relation))
}

func (c connection) countAllRows() []string {
	var counts []string
	for _, table := range countedTables() {
		counts = append(counts, c.countRows(table.Name, table.Name))
	}
	return counts
}

func (c connection) insertCounts(counts []string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM (%[3]s) AS counted",
		c.relation(countsTable.Name), columnList(countsTable), strings.Join(counts, " UNION ALL "))
}

// counting records the rows of a commit, in its transaction.
func (c connection) counting(staged []stagedTable) string {
	var counts []string
	for _, table := range staged {
		if columnIndex(table.target, "run_id") >= 0 {
			counts = append(counts, c.countRows(table.target.Name, table.name))
		}
	}
	return c.insertCounts(counts)
}

// countEarlierRows takes the rows of a dataset of format 1 as they are. A repeat adds nothing.
func (c connection) countEarlierRows(ctx context.Context) error {
	once := fmt.Sprintf(" WHERE NOT EXISTS (SELECT 1 FROM %s)", c.relation(countsTable.Name))
	return c.exec(ctx, "count the rows of", c.insertCounts(c.countAllRows())+once)
}

// lostRows selects each table and run that has fewer rows than were committed. A live stream deletes
// the rows that it supersedes, so those of its tables cannot be told.
func (c connection) lostRows() string {
	var counted, compacted []string
	for _, table := range countedTables() {
		counted = append(counted, table.Name)
		if isCompacted(table) {
			compacted = append(compacted, table.Name)
		}
	}
	return fmt.Sprintf(`SELECT w.table_name, w.run_id, COALESCE(h.row_count, 0) AS present, w.row_count AS written, c.run_id IS NOT NULL AS claims
FROM (SELECT table_name, run_id, SUM(row_count) AS row_count FROM %s GROUP BY table_name, run_id) AS w
LEFT JOIN (%s) AS h ON h.table_name = w.table_name AND h.run_id = w.run_id
LEFT JOIN (SELECT DISTINCT run_id FROM %s) AS p ON p.run_id = w.run_id
LEFT JOIN (SELECT DISTINCT run_id FROM %s WHERE covered_from < covered_to) AS c ON c.run_id = w.run_id
WHERE COALESCE(h.row_count, 0) < w.row_count AND w.table_name IN (%s) AND (p.run_id IS NULL OR w.table_name NOT IN (%s))
ORDER BY 1, 2`,
		c.relation(countsTable.Name), strings.Join(c.countAllRows(), " UNION ALL "), c.relation(tables.ProgressLog.Name),
		c.relation("coverage"), c.dialect().List(counted), c.dialect().List(compacted))
}

const restoreAdvice = "restore the table with BigQuery's time travel, or from a copy"

// Verify implements warehouse.Warehouse. It finds lost tables and rows, but not changed values.
func (d *Dataset) Verify(ctx context.Context) (*warehouse.Verdict, error) {
	c, err := d.connect()
	if err != nil {
		return nil, err
	}
	has, err := c.checkReadable(ctx)
	if err != nil {
		return nil, err
	}
	if has.Format != tables.FormatVersion {
		return nil, fmt.Errorf("%s has no row counts to check yet; its next writer adds them", d)
	}
	present, err := c.relations(ctx)
	if err != nil {
		return nil, err
	}
	verdict := &warehouse.Verdict{Checked: fmt.Sprintf("the row counts of %d tables", len(countedTables()))}
	for _, table := range append(tables.All(), commitsTable, countsTable) {
		if !present[table.Name] {
			verdict.Faults = append(verdict.Faults, &warehouse.Fault{
				Path: d.String() + "/" + table.Name, Problem: "it is missing", Repair: restoreAdvice,
			})
		}
	}
	if len(verdict.Faults) > 0 {
		return verdict, nil
	}
	err = warehouse.Each(ctx, reader{c, has}, c.lostRows(), func(row []warehouse.Cell) error {
		verdict.Faults = append(verdict.Faults, d.faultOf(row))
		return nil
	})
	return verdict, err
}

// faultOf takes a row of lostRows.
func (d *Dataset) faultOf(row []warehouse.Cell) *warehouse.Fault {
	table, run, hasClaims := row[0].Text, row[1].Text, row[4].Text == "true"
	fault := &warehouse.Fault{
		Path: d.String() + "/" + table, RunID: run, Repair: restoreAdvice,
		Problem: fmt.Sprintf("it has %s rows of %s, which wrote %s", row[2].Text, run, row[3].Text),
	}
	switch {
	case !slices.Contains(tables.ByClaim(), table):
	case hasClaims:
		fault.Repair += ", or repeat that run with its whole range"
	default:
		fault.Harmless, fault.Repair = true, "they are superseded"
	}
	return fault
}
