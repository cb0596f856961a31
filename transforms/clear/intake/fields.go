package intake

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/valyala/fastjson"

	"tallyline/io/cdc"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/currency"
	"tallyline/schemas/decimal"
	"tallyline/schemas/document"
	"tallyline/schemas/instant"
	"tallyline/schemas/property"
	"tallyline/schemas/wire"
)

// Fault is what is wrong with a field.
type Fault struct{ Field, Value, Cause string }

func (f *Fault) Error() string {
	if f.Value == "" {
		return f.Field + " " + f.Cause
	}
	return fmt.Sprintf("%s %.80q %s", f.Field, f.Value, f.Cause)
}

// DocumentFault is the fault of a row that still says which document it is.
type DocumentFault struct {
	error
	Kind    string // empty if unreadable
	ID      string
	Version document.Optional
}

func (f *DocumentFault) Unwrap() error { return f.error }

// row reads one row by one table's mapping. It keeps the first fault.
type row struct {
	*binding
	values  [][]byte
	object  *fastjson.Value // that the values are of, unless they are cells
	numeric []bool          // which of the object's values are numbers
	change  *cdc.Change
	fault   error
}

func (r *row) untyped() bool { return r.change.Encoded() && !r.change.Typed }

// isText reports whether a field is a string in a JSON object.
func (r *row) isText(field string) bool { return r.object.GetStringBytes(r.column(field)) != nil }

func (r *row) get(field int) []byte {
	value := r.fields[field].of(r.values)
	if len(r.Scales) == 0 || !r.untyped() {
		return value
	}
	name := document.FieldNames[field]
	if scale, stated := r.Scales[name]; stated && len(value) > 0 && r.isText(name) {
		digits, ok := cdc.Decimal(value, scale)
		value = []byte(digits)
		if !ok {
			r.fail(field, "is not in base64, though it is listed under scales")
		}
	}
	return value
}

func (r *row) fail(field int, cause string) {
	if r.fault == nil {
		r.fault = &Fault{Field: document.FieldNames[field], Value: string(r.fields[field].of(r.values)), Cause: cause}
	}
}

func (r *row) required(field int) []byte {
	value := r.get(field)
	if len(value) > 0 {
		return value
	}
	switch name := document.FieldNames[field]; {
	case r.fields[field].column >= 0 || r.name == "":
		r.fail(field, "is missing")
	case r.change.Format != cdc.Plain && r.change.After == nil:
		r.fail(field, "is missing from the deletion; set binlog_row_image to FULL")
	default:
		r.fail(field, fmt.Sprintf("is missing: there is no column %s; name it under settlement.tables.%s.fields", r.column(name), r.name))
	}
	return nil
}

func (r *row) text(field int, value []byte) string {
	if !utf8.Valid(value) {
		r.fail(field, "is not UTF-8; save the file as UTF-8")
	}
	if texts := &r.texts; texts.Cap()-texts.Len() < len(value) {
		texts.Reset()
		texts.Grow(max(len(value), 16<<10))
	}
	r.texts.Write(value)
	return r.texts.String()[r.texts.Len()-len(value):]
}

const rounded = "was rounded by a spreadsheet; export that column as text"

// unrounded refuses a cell that no longer tells documents, parties or versions apart.
func (r *row) unrounded(field int, value []byte) []byte {
	if files.Rounded(value) && isCSV(r.change) {
		r.fail(field, rounded)
		return nil
	}
	return value
}

// identify reads all that a deletion needs.
func (r *row) identify(v *document.Version) {
	var known bool
	v.Kind, known = document.KindOf(string(r.required(document.FieldKind)))
	if !known {
		r.fail(document.FieldKind, "is not bill, invoice or payment")
	}
	v.ID = r.text(document.FieldID, r.unrounded(document.FieldID, r.required(document.FieldID)))
	if value := r.unrounded(document.FieldVersion, r.get(document.FieldVersion)); len(value) > 0 {
		number, err := decimal.Parse(value)
		if err != nil { // a time such as updated_at counts in milliseconds, as Debezium sends it
			var nanos int64
			nanos, err = (&instant.Parser{Zone: time.UTC, Layout: r.TimeLayout}).Parse(value)
			number = decimal.FromInt(nanos).Div(int64(time.Millisecond))
		}
		if err != nil {
			r.fail(document.FieldVersion, "is neither a number nor a time")
		} else {
			v.Position.Version = document.Some(number)
		}
	}
}

// named adds to a fault what the row says of its document, so that a later run can be seen to count it.
func (r *row) named(fault error) error {
	var v document.Version
	r.identify(&v)
	if v.ID == "" || !utf8.ValidString(v.ID) {
		return fault
	}
	named := &DocumentFault{error: fault, ID: v.ID, Version: v.Position.Version}
	if kind, known := document.KindOf(string(r.get(document.FieldKind))); known {
		named.Kind = kind.String()
	}
	return named
}

func (r *Reader) content(row *row, c *document.Content) {
	if r.matchOn == "party_id" {
		row.required(document.FieldParty)
	}
	c.PartyID = row.text(document.FieldParty, row.unrounded(document.FieldParty, row.get(document.FieldParty)))
	c.Date, c.Amount = row.day(), row.number(document.FieldAmount, row.required(document.FieldAmount))
	c.Currency = r.currencies.of(row, document.FieldCurrency, row.required(document.FieldCurrency), strings.ToUpper)
	c.Amount = row.inMajorUnits(c.Amount, c.Currency)
	if row.fault == nil && r.refusal == nil {
		r.refusal = row.checkUnit()
	}
	c.Status = r.statuses.of(row, document.FieldStatus, row.get(document.FieldStatus), strings.ToLower)
	if value := row.get(document.FieldTaxRate); len(value) > 0 {
		number, percent := bytes.CutSuffix(value, []byte("%"))
		if percent { // it is below 100, so a comma cannot group thousands
			number = bytes.Replace(bytes.TrimSpace(number), []byte(","), []byte("."), 1)
		}
		c.TaxRate = document.Some(row.number(document.FieldTaxRate, number))
		if percent {
			c.TaxRate.Decimal = c.TaxRate.Div(100)
		}
		if c.TaxRate.Negative() || c.TaxRate.Decimal.Compare(decimal.FromInt(1)) >= 0 {
			row.fail(document.FieldTaxRate, "is not a rate from 0 to below 1; write 0.06 or 6%")
		}
		r.checkTaxable(row, c.Currency)
	}
	r.columns = r.columns[:0]
	for i := range row.others {
		if value := row.others[i].of(row.values); len(value) > 0 {
			if files.Rounded(value) && isCSV(row.change) && row.fault == nil && property.Fold(row.others[i].name) == property.Fold(r.matchOn) {
				row.fault = &Fault{Field: r.matchOn, Value: string(value), Cause: rounded}
			}
			r.columns = wire.AppendQuoted(append(wire.AppendQuoted(append(r.columns, "{,"[min(len(r.columns), 1)]), row.others[i].name), ':'), value)
		}
	}
	if len(r.columns) > 0 {
		c.Columns = strings.ToValidUTF8(string(append(r.columns, '}')), "\ufffd")
	}
}

func (r *Reader) checkTaxable(row *row, code string) {
	if slices.Contains(r.taxable, code) {
		return
	}
	if _, known := currency.MinorDigits(code); known {
		r.taxable = append(r.taxable, code)
	} else {
		row.fail(document.FieldCurrency, "is not an ISO 4217 code, so a tax difference cannot be rounded to its minor unit")
	}
}

// mostRemembered bounds the cache of dates.
const mostRemembered = 20_000

// words holds the few values of a field, each in one letter case.
type words []struct{ spelled, folded string }

func (w *words) of(r *row, field int, value []byte, fold func(string) string) string {
	for i := range *w {
		if known := &(*w)[i]; known.spelled == string(value) {
			return known.folded
		}
	}
	spelled := r.text(field, value)
	folded := fold(spelled)
	if r.fault == nil && len(*w) < 32 {
		*w = append(*w, words{{spelled, folded}}...)
	}
	return folded
}

func (r *row) number(field int, value []byte) decimal.Decimal {
	number, err := decimal.Parse(value)
	if err == nil {
		return number
	}
	if _, isBase64 := cdc.Decimal(value, 0); r.untyped() && isBase64 {
		r.fail(field, "is a base64 decimal, and no schema gives its scale; state it under settlement.tables.NAME.scales")
	}
	r.fail(field, err.Error())
	return number
}

func (r *row) day() calendar.Day {
	value := r.unrounded(document.FieldDate, r.required(document.FieldDate))
	if column := r.fields[document.FieldDate].column; r.change.Encoded() && (r.TimeLayout == "" || column >= 0 && r.numeric[column]) {
		// A DATE counts days. A DATETIME counts from the epoch as if its clock were UTC.
		const firstDay, lastDay = 10957, 84006 // 2000 and 2200
		if n, err := strconv.ParseInt(string(value), 10, 64); err == nil && firstDay <= n && n <= lastDay {
			return calendar.Day(n)
		} else if nanos, err := r.epochs.Parse(value); err == nil && n > 1e11 {
			return calendar.DayOf(time.Unix(0, nanos).UTC())
		}
	}
	if day, ok := plainDate(value); ok && r.TimeLayout == "" {
		return day
	}
	day, known := r.days[string(value)]
	if known {
		return day
	}
	day, err := r.parseDay(value)
	if err != nil {
		r.fail(document.FieldDate, strings.ReplaceAll(err.Error(), "input.timeLayout", "timeLayout under settlement.tables"))
	} else if len(r.days) < mostRemembered {
		r.days[string(value)] = day
	}
	return day
}

// firstDays has the first day of each month from January 2000 to January 2200.
var firstDays = func() (days [200*12 + 1]calendar.Day) {
	for i := range days {
		days[i] = calendar.DayOf(time.Date(2000, time.Month(1+i), 1, 0, 0, 0, 0, time.UTC))
	}
	return days
}()

// plainDate is the short way through 2006-01-02.
func plainDate(text []byte) (calendar.Day, bool) {
	if len(text) != len(time.DateOnly) || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	n := 0
	for _, i := range [...]int{0, 1, 2, 3, 5, 6, 8, 9} {
		if text[i]-'0' > 9 {
			return 0, false
		}
		n = n*10 + int(text[i]-'0')
	}
	year := n/10000 - 2000
	month := n/100%100 - 1
	day := calendar.Day(n%100 - 1)
	if year < 0 || year >= 200 || month < 0 || month >= 12 || day < 0 {
		return 0, false
	}
	day += firstDays[year*12+month]
	return day, day < firstDays[year*12+month+1]
}

// parseDay reads a date as it stands, and a time that names its zone as a day of the billing zone.
func (t *table) parseDay(value []byte) (calendar.Day, error) {
	layouts := []string{time.DateOnly, "20060102", "2006-01"}
	if t.TimeLayout != "" {
		layouts = []string{t.TimeLayout}
	}
	for _, layout := range layouts {
		// Some zones skip midnight, so a date is read in none.
		if date, err := time.Parse(layout, string(value)); err == nil && !strings.Contains(layout, "04") && date.Year() >= 2000 && date.Year() < 2200 {
			return calendar.DayOf(date), nil
		}
	}
	nanos, err := t.times.Parse(value)
	if errors.Is(err, instant.ErrAmbiguous) {
		err = errors.New(`does not say which is the day and which the month; set input.timeLayout, such as "1/2/2006" or "2/1/2006"`)
	}
	return calendar.DayOf(time.Unix(0, nanos).In(t.times.Zone)), err
}
