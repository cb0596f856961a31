package web

import (
	"bytes"
	"encoding/csv"
	"regexp"
	"slices"
	"strings"

	"tallyline/io/warehouse"
)

// The formats of an answer that has rows. Excel is CSV with the marks that Excel needs, and
// that other programs would read as data.
const (
	formatJSON  = "json"
	formatCSV   = "csv"
	formatExcel = "excel"
)

// byteOrderMark keeps Excel from reading UTF-8 in the machine's own encoding.
const byteOrderMark = "\ufeff"

func renderCSV(columns []Field, rows [][]warehouse.Cell, format string) ([]byte, error) {
	var header []string
	for _, column := range columns {
		header = append(header, column.Name)
	}
	records := [][]string{header}
	for _, row := range rows {
		record := make([]string, len(row))
		for i, cell := range row {
			record[i] = cell.Inert()
			if format == formatExcel && columns[i].Type == Text && excelWouldChange(cell.Text) {
				record[i] = `="` + cell.Text + `"`
			}
		}
		records = append(records, record)
	}
	var body bytes.Buffer
	if format == formatExcel {
		body.WriteString(byteOrderMark)
	}
	err := csv.NewWriter(&body).WriteAll(records)
	return body.Bytes(), err
}

var (
	// numberOrDate allows no quote, so its text cannot break out of a formula's string.
	numberOrDate = regexp.MustCompile(`(?i)^(?:` +
		`[-+.]?\d[-+.,:/%e\d ]{0,200}|` +
		`(?:\d\d?[-/ ]?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[-/ ]?\d{1,4})$`)
	// keepsItsMeaning matches a whole number that Excel shows in full, a month and a day.
	keepsItsMeaning = regexp.MustCompile(`^(?:0|[1-9]\d{0,10}|20\d\d-\d\d(?:-\d\d)?)$`)
)

// excelWouldChange is true of a name such as 007, 1e5 or 3-4, which would become 7, 100000 or a date.
func excelWouldChange(text string) bool {
	return numberOrDate.MatchString(text) && !keepsItsMeaning.MatchString(text)
}

// longestFileName leaves room, within a file system's 255 bytes, for what a browser adds.
const longestFileName = 200

var unfitForFileName = regexp.MustCompile(`[^\pL\pM\pN._-]+`)

// fileName says what a file holds, as in statements-lines_tenant-acme_period-2026-03.csv.
// The customer comes first, so that a long name is not cut before it.
func (e *Endpoint) fileName(a Args) string {
	var customer, others []string
	for _, p := range e.Params {
		for _, value := range a.Values[p.Name] {
			if p.NotEmpty {
				customer = append(customer, p.Name+"-"+value)
			} else {
				others = append(others, p.Name+"-"+value)
			}
		}
	}
	name := strings.Join(slices.Concat([]string{e.Path}, customer, others), "_")
	name = unfitForFileName.ReplaceAllString(name, "-")
	if len(name) > longestFileName {
		name = strings.ToValidUTF8(name[:longestFileName], "")
	}
	return name + ".csv"
}
