package bigquery

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// BigQuery guards what it stores, but not against a DELETE or a dropped table. So each commit counts its rows.
var countsTable = tables.Description{
	Name: ownPrefix + "row_counts", Doc: "How many rows each commit added, so that a loss shows.",
	Columns: []tables.Column{
		{Name: "table_name", Type: tables.Text, Doc: "The table."},
		{Name: "run_id", Type: tables.Text, Doc: "The run that the rows name."},
		{Name: "day", Type: tables.Date, Doc: "Their day; 1970-01-01 if they have none."},
		{Name: "row_count", Type: tables.Integer, Doc: "The number of rows."},
	},
}

// countedTables leaves out those whose rows expire.
func countedTables() []tables.Description {
	return slices.DeleteFunc(tables.All(), func(table tables.Description) bool {
		return slices.Contains(tables.Expiring(), table.Name) || columnIndex(table, "run_id") < 0
	})
}

const noDay = "DATE '1970-01-01'"

// countRows selects rows of countsTable for those rows of a relation for which some SQL holds.
func (c connection) countRows(table tables.Description, relation, where string) string {
	day := noDay
	if partitionIndex(table) >= 0 {
		day = fmt.Sprintf("COALESCE(%s, %s)", partitionColumn, noDay)
	}
	// Counts are joined on both columns, so neither may be NULL.
	rows := fmt.Sprintf("SELECT COALESCE(run_id, '') AS run_id, %s AS day FROM %s AS t WHERE %s",
		day, c.relation(relation), where)
	const count = "SELECT %s AS table_name, run_id, day, COUNT(*) AS row_count FROM (%s) AS r GROUP BY run_id, day"
	return fmt.Sprintf(count, quote(table.Name), rows)
}

func (c connection) countTables(some []tables.Description, where string) []string {
	var counts []string
	for _, table := range some {
		counts = append(counts, c.countRows(table, table.Name, where))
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
			counts = append(counts, c.countRows(table.target, table.name, "TRUE"))
		}
	}
	return c.insertCounts(counts)
}

// countEarlierRows takes the rows of a dataset of format 1 as they are. A repeat adds nothing.
func (c connection) countEarlierRows(ctx context.Context) error {
	once := fmt.Sprintf(" WHERE NOT EXISTS (SELECT 1 FROM %s)", c.relation(countsTable.Name))
	return c.exec(ctx, "count the rows of", c.insertCounts(c.countTables(countedTables(), "TRUE"))+once)
}

// lostRows selects each table, run and day that has fewer rows than were committed. A live stream
// deletes the rows that it supersedes, so those of its tables cannot be told.
func (c connection) lostRows(some []tables.Description, where string) string {
	var names []string
	compacted := []string{""}
	for _, table := range some {
		names = append(names, table.Name)
		if isCompacted(table) {
			compacted = append(compacted, table.Name)
		}
	}
	present := strings.Join(c.countTables(some, where), " UNION ALL ")
	return fmt.Sprintf(lostRowsQuery, c.relation(countsTable.Name), where, present,
		c.relation(tables.ProgressLog.Name), c.relation("coverage"),
		c.dialect().List(names), c.dialect().List(compacted))
}

// lostRowsQuery compares the counts that were written (w) with those that the tables have (h).
const lostRowsQuery = `SELECT w.table_name, w.run_id, w.day, COALESCE(h.row_count, 0) AS present,
  w.row_count AS written, c.run_id IS NOT NULL AS is_claimed
FROM (
  SELECT table_name, run_id, day, SUM(row_count) AS row_count FROM %s AS t WHERE %s
  GROUP BY table_name, run_id, day
) AS w
LEFT JOIN (%s) AS h ON h.table_name = w.table_name AND h.run_id = w.run_id AND h.day = w.day
LEFT JOIN (SELECT DISTINCT run_id FROM %s) AS p ON p.run_id = w.run_id
LEFT JOIN (SELECT DISTINCT run_id, day FROM %s WHERE covered_from < covered_to) AS c
  ON c.run_id = w.run_id AND c.day = w.day
WHERE COALESCE(h.row_count, 0) < w.row_count AND w.table_name IN (%s)
  AND (p.run_id IS NULL OR w.table_name NOT IN (%s))
ORDER BY 1, 2, 3`

func (c connection) findLosses(
	ctx context.Context, some []tables.Description, where string,
) (faults []*warehouse.Fault, err error) {
	err = warehouse.Each(ctx, reader{connection: c}, c.lostRows(some, where), func(row []warehouse.Cell) error {
		faults = append(faults, c.faultOf(row))
		return nil
	})
	return faults, err
}

// requireRows fails if some tables have lost rows that matter.
func (c connection) requireRows(ctx context.Context, some []tables.Description, where string) error {
	if len(some) == 0 {
		return nil
	}
	faults, err := c.findLosses(ctx, some, where)
	for _, fault := range faults {
		if !fault.Harmless {
			return fault
		}
	}
	return err
}

// reliedOnBy returns the tables, other than of usage, from which a kind of writer computes money.
func reliedOnBy(kind string) []tables.Description {
	switch kind {
	case tables.Backfill:
		return []tables.Description{
			tables.RunLog.Describe(), tables.Claims.Describe(), tables.Sources.Describe(), tables.DaySources.Describe(),
			tables.Closings.Describe(), tables.StatementRows.Describe(),
		}
	case tables.Settle:
		return []tables.Description{
			tables.RunLog.Describe(), tables.StatementRows.Describe(), tables.DocumentRows.Describe(),
			tables.EntryRows.Describe(), tables.BillRows.Describe(), tables.AccountRows.Describe(),
		}
	}
	return nil
}

// Within implements warehouse.Narrower. It counts the final rows of those days.
func (r reader) Within(ctx context.Context, first, last calendar.Day) (warehouse.Reader, error) {
	if r.settings.Format != tables.FormatVersion {
		return r, nil
	}
	final := []tables.Description{tables.FinalRows.Describe(), tables.FinalMembers.Describe()}
	return r, r.requireRows(ctx, final, fmt.Sprintf("t.day BETWEEN DATE '%s' AND DATE '%s'", first, last))
}

const restoreAdvice = "restore the table with BigQuery's time travel, or from a copy"

// Verify implements warehouse.Warehouse. It finds lost tables and rows, but not changed values.
func (d *Dataset) Verify(ctx context.Context) (*warehouse.Verdict, error) {
	r, err := d.open(ctx)
	if err != nil {
		return nil, err
	}
	if r.settings.Format != tables.FormatVersion {
		return nil, fmt.Errorf("%s has no row counts to check yet; its next writer adds them", d)
	}
	present, err := r.relations(ctx)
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
	verdict.Faults, err = r.findLosses(ctx, countedTables(), "TRUE")
	return verdict, err
}

// faultOf takes a row of lostRows.
func (d *Dataset) faultOf(row []warehouse.Cell) *warehouse.Fault {
	table := row[0].Text
	run := row[1].Text
	day := row[2].Text
	isClaimed := row[5].Text == "true"
	fault := &warehouse.Fault{Path: d.String() + "/" + table, Table: table, RunID: run, Repair: restoreAdvice}
	dated := day != calendar.Day(0).String()
	if dated {
		run += " on " + day
	}
	fault.Problem = fmt.Sprintf("it has %s rows of %s, which wrote %s", row[3].Text, run, row[4].Text)
	switch {
	case !dated || !slices.Contains(tables.ByClaim(), table):
	case isClaimed:
		fault.Repair += ", or repeat that run with --day " + day
	default:
		fault.Harmless = true
		fault.Repair = "those rows are not current"
	}
	return fault
}
