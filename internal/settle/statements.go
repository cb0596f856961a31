package settle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"tallyline/io/files"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/wire"
	"tallyline/transforms/clear/mapping"
)

var errNoStatements = errors.New("--statements found no closed statement lines; close a period first")

const statementTotals = "SELECT tenant_id, period, currency, SUM(amount) AS amount FROM statement_lines " +
	"GROUP BY tenant_id, period, currency"

// statementBill takes quoted values. Closed lines never change, so each bill has only one version.
const statementBill = `{"kind":"bill","version":1,"id":%[1]s,"party_id":%[2]s,"tenant_id":%[2]s,` +
	`"date":%[3]s,"amount":%[4]s,"currency":%[5]s}` + "\n"

// writeStatementBills writes a file with a bill for each tenant, period and currency, dated the period's last day.
func writeStatementBills(ctx context.Context, reader warehouse.Reader, dir string) (files.File, error) {
	quote := func(text string) []byte { return wire.AppendQuoted(nil, text) }
	var bills []byte
	err := warehouse.Each(ctx, reader, statementTotals, func(cells []warehouse.Cell) error {
		tenant, period, currency, amount := cells[0].Text, cells[1].Text, cells[2].Text, cells[3].Text
		month, err := time.Parse(calendar.PeriodLayout, period)
		if err != nil {
			return err
		}
		id := tenant + "/" + period + "/" + currency
		date := month.AddDate(0, 1, -1).Format(time.DateOnly)
		bills = fmt.Appendf(bills, statementBill, quote(id), quote(tenant), quote(date), quote(amount), quote(currency))
		return nil
	})
	if err != nil {
		return files.File{}, err
	}
	if len(bills) == 0 {
		return files.File{}, errNoStatements
	}
	path := filepath.Join(dir, mapping.StatementsFile)
	return files.File{Path: path, Size: int64(len(bills))}, os.WriteFile(path, bills, 0o666)
}
