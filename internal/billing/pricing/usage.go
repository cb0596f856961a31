package pricing

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"tallyline/io/warehouse"
	"tallyline/schemas/decimal"
	"tallyline/schemas/measure"
	"tallyline/schemas/tables"
)

// seriesQuery takes the cases that merge each aggregation's number and time, and a condition on rows.
const seriesQuery = `SELECT meter, tenant_id, dimensions, unit, aggregation,
  IF(COUNT(value) < COUNT(*), NULL, CASE aggregation%s END),
  SUM(events),
  CASE aggregation%s END
FROM usage_final WHERE %s
GROUP BY meter, tenant_id, dimensions, unit, aggregation`

// seriesSQL gives each series' measure.State, without its members.
func seriesSQL(d tables.Dialect, condition string) string {
	var numbers, times strings.Builder
	for _, a := range measure.AllSQL(d.Arithmetic()) {
		number := a.SeriesNumber
		if a.Distinct() {
			number = d.Decimal("0")
		}
		fmt.Fprintf(&numbers, " WHEN '%s' THEN %s", a.Name, number)
		fmt.Fprintf(&times, " WHEN '%s' THEN %s", a.Name, a.Time)
	}
	return fmt.Sprintf(seriesQuery, &numbers, &times, condition)
}

// read adds the final numbers of the windows that meet a condition in SQL. Their definitions, which
// are digests, choose the meters.
func (m *month) read(ctx context.Context, reader warehouse.Reader, windows string, definitions []string) error {
	condition := fmt.Sprintf("%s AND definition IN (%s)", windows, reader.Dialect().List(definitions))
	distinct := map[string]*measure.Aggregation{} // by meter
	err := warehouse.Each(ctx, reader, seriesSQL(reader.Dialect(), condition), func(row []warehouse.Cell) error {
		s := seriesOf(row)
		aggregation := measure.Named(row[4].Text)
		if aggregation == nil {
			return fmt.Errorf("in %s, %s has the aggregation %s, which this release does not know; upgrade it",
				m.Period, s.meter, row[4].Text)
		}
		number, err := decimal.Parse([]byte(row[5].Text))
		if err != nil {
			return fmt.Errorf("in %s, the sum of %s for %s has more than 20 digits; void or amend its events",
				m.Period, s.meter, s.tenant)
		}
		events, eventsErr := strconv.ParseInt(row[6].Text, 10, 64)
		at, atErr := strconv.ParseInt(row[7].Text, 10, 64)
		if total := m.totalOf(s, aggregation); total != nil {
			total.Merge(measure.State{Events: events, Sample: measure.Sample{Number: decimal.SumOf(number), At: at}})
		}
		if aggregation.Distinct() {
			distinct[s.meter] = aggregation
		}
		return errors.Join(eventsErr, atErr)
	})
	if err != nil || len(distinct) == 0 {
		return err
	}
	members := "SELECT DISTINCT meter, tenant_id, dimensions, unit, member FROM usage_members WHERE " + windows
	return warehouse.Each(ctx, reader, members, func(row []warehouse.Cell) error {
		s := seriesOf(row)
		if distinct[s.meter] == nil {
			return nil
		}
		if total := m.totalOf(s, distinct[s.meter]); total != nil {
			total.AddMember(row[4].Text)
		}
		return nil
	})
}

func seriesOf(row []warehouse.Cell) series {
	return series{meter: row[0].Text, tenant: row[1].Text, dimensions: row[2].Text, unit: row[3].Text}
}

const linesQuery = `SELECT period, tenant_id, meter, dimensions, unit, kind, for_period, currency,
  quantity, unit_price, per, amount
FROM statement_lines WHERE %s ORDER BY period`

// Billed returns the statement lines that meet a condition in SQL.
func Billed(ctx context.Context, reader warehouse.Reader, condition string) (lines []tables.Line, err error) {
	err = warehouse.Each(ctx, reader, fmt.Sprintf(linesQuery, condition), func(row []warehouse.Cell) (err error) {
		number := func(cell warehouse.Cell) tables.Number {
			d, parseErr := decimal.Parse([]byte(cell.Text))
			err = errors.Join(err, parseErr)
			return tables.Number(d.AppendBytes(nil))
		}
		lines = append(lines, tables.Line{
			Period:     row[0].Text,
			TenantID:   row[1].Text,
			Meter:      row[2].Text,
			Dimensions: row[3].Text,
			Unit:       row[4].Text,
			Kind:       row[5].Text,
			ForPeriod:  row[6].Text,
			Currency:   row[7].Text,
			Quantity:   number(row[8]),
			UnitPrice:  number(row[9]),
			Per:        number(row[10]),
			Amount:     number(row[11]),
		})
		return err
	})
	return lines, err
}
