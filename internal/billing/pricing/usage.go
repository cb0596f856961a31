package pricing

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"tallyline/io/warehouse"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
)

// read adds the final numbers of the windows that meet a condition in SQL. Their definitions, which
// are digests, choose the meters.
func (m *month) read(ctx context.Context, reader warehouse.Reader, windows string, definitions []string) error {
	const columns = "meter, tenant_id, dimensions, unit"
	rows := fmt.Sprintf("FROM usage_final WHERE %s AND definition IN (%s)", windows, reader.Dialect().List(definitions))
	query := fmt.Sprintf(`
SELECT %[1]s, aggregation,
  IF(COUNT(value) < COUNT(*), NULL, CASE aggregation WHEN 'MIN' THEN MIN(value) WHEN 'MAX' THEN MAX(value)
    WHEN 'LATEST' THEN MAX_BY(value, window_start) ELSE %[3]s END),
  SUM(events), MAX(latest_at)
%[2]s GROUP BY %[1]s, aggregation`, columns, rows, reader.Dialect().Sum("COALESCE(total, value)"))
	unique := map[string]bool{}
	err := warehouse.Each(ctx, reader, query, func(row []warehouse.Cell) error {
		s := seriesOf(row)
		aggregation := config.Aggregation(row[4].Text)
		number, err := decimal.Parse([]byte(row[5].Text))
		if err != nil {
			return fmt.Errorf("in %s, the sum of %s for %s has more than 20 digits; void or amend its events", m.Period, s.meter, s.tenant)
		}
		events, eventsErr := strconv.ParseInt(row[6].Text, 10, 64)
		at, atErr := strconv.ParseInt(row[7].Text, 10, 64)
		if total := m.totalOf(s, aggregation); total != nil {
			total.Merge(number, events, at)
		}
		if aggregation == config.UniqueCount {
			unique[s.meter] = true
		}
		return errors.Join(eventsErr, atErr)
	})
	if err != nil || len(unique) == 0 {
		return err
	}
	return warehouse.Each(ctx, reader, "SELECT DISTINCT "+columns+", member FROM usage_members WHERE "+windows, func(row []warehouse.Cell) error {
		if !unique[row[0].Text] {
			return nil
		}
		if total := m.totalOf(seriesOf(row), config.UniqueCount); total != nil {
			total.AddMember(row[4].Text)
		}
		return nil
	})
}

func seriesOf(row []warehouse.Cell) series {
	return series{meter: row[0].Text, tenant: row[1].Text, dimensions: row[2].Text, unit: row[3].Text}
}

// Billed returns the statement lines that meet a condition in SQL.
func Billed(ctx context.Context, reader warehouse.Reader, condition string) (lines []tables.Line, err error) {
	const query = "SELECT period, tenant_id, meter, dimensions, unit, kind, for_period, currency, quantity, unit_price, per, amount FROM statement_lines WHERE "
	err = warehouse.Each(ctx, reader, query+condition+" ORDER BY period", func(row []warehouse.Cell) (err error) {
		number := func(cell warehouse.Cell) tables.Number {
			d, parseErr := decimal.Parse([]byte(cell.Text))
			err = errors.Join(err, parseErr)
			return tables.Number(d.AppendBytes(nil))
		}
		lines = append(lines, tables.Line{
			Period: row[0].Text, TenantID: row[1].Text, Meter: row[2].Text, Dimensions: row[3].Text, Unit: row[4].Text, Kind: row[5].Text,
			ForPeriod: row[6].Text, Currency: row[7].Text,
			Quantity: number(row[8]), UnitPrice: number(row[9]), Per: number(row[10]), Amount: number(row[11]),
		})
		return err
	})
	return lines, err
}
