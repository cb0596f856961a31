package mapping

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/valyala/fastjson"

	"tallyline/io/cdc"
	"tallyline/io/files"
	"tallyline/schemas/currency"
	"tallyline/schemas/decimal"
	"tallyline/schemas/document"
	"tallyline/schemas/instant"
	"tallyline/schemas/property"
	"tallyline/schemas/wire"
)

// row reads one row by one table's mapping. It keeps the first fault.
type row struct {
	*binding
	values  [][]byte
	object  *fastjson.Value // that the values are of, unless they are cells
	numeric []bool          // which of the object's values are numbers
	change  *cdc.Change
	fault   error
}

// untyped reports whether Debezium wrote the row without a schema, so that its decimals may be in base64.
func (r *row) untyped() bool { return r.change.Encoded() && !r.change.Typed }

// isText reports whether a field is a string in a JSON object.
func (r *row) isText(field string) bool { return r.object.GetStringBytes(r.column(field)) != nil }

// get returns a field's value or default, with any base64 decoded.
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
		value := string(r.fields[field].of(r.values))
		r.fault = &FieldFault{Field: document.FieldNames[field], Value: value, Cause: cause}
	}
}

func (r *row) required(field int) []byte {
	value := r.get(field)
	if len(value) > 0 {
		return value
	}
	switch name := document.FieldNames[field]; {
	case r.has(field) || r.name == "":
		r.fail(field, "is missing")
	case r.change.Format != cdc.Plain && r.change.After == nil:
		r.fail(field, "is missing from the deletion; set binlog_row_image to FULL")
	default:
		r.fail(field, fmt.Sprintf("is missing: there is no column %s; name it under settlement.tables.%s.fields",
			r.column(name), r.name))
	}
	return nil
}

// text copies a value into a string that shares its allocation with many others.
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
		v.Position.Version = r.version(value)
	}
}

// version reads a number or a time. A time such as updated_at counts in milliseconds, as Debezium sends it.
func (r *row) version(value []byte) document.Optional {
	if number, err := decimal.Parse(value); err == nil {
		return document.Some(number)
	}
	nanos, err := (&instant.Parser{Zone: time.UTC, Layout: r.TimeLayout}).Parse(value)
	if err != nil {
		r.fail(document.FieldVersion, "is neither a number nor a time")
		return document.Optional{}
	}
	return document.Some(decimal.FromInt(nanos).Div(int64(time.Millisecond)))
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

// readContent reads all that a document has besides its identity and position.
func (r *Reader) readContent(row *row, c *document.Content) {
	if r.matchOn == "party_id" {
		row.required(document.FieldParty)
	}
	c.PartyID = row.text(document.FieldParty, row.unrounded(document.FieldParty, row.get(document.FieldParty)))
	c.Date = row.day()
	c.Amount = row.number(document.FieldAmount, row.required(document.FieldAmount))
	c.Currency = r.currencies.of(row, document.FieldCurrency, row.required(document.FieldCurrency), strings.ToUpper)
	c.Amount = row.inMajorUnits(c.Amount, c.Currency)
	if row.fault == nil && r.refusal == nil {
		r.refusal = row.checkUnit()
	}
	c.Status = r.statuses.of(row, document.FieldStatus, row.get(document.FieldStatus), strings.ToLower)
	if value := row.get(document.FieldTaxRate); len(value) > 0 {
		c.TaxRate = document.Some(row.taxRate(value))
		r.checkTaxable(row, c.Currency)
	}
	if len(row.others) > 0 {
		c.Columns = r.otherColumns(row)
	}
}

func (r *row) taxRate(value []byte) decimal.Decimal {
	digits, isPercent := bytes.CutSuffix(value, []byte("%"))
	if isPercent { // it is below 100, so a comma cannot group thousands
		digits = bytes.Replace(bytes.TrimSpace(digits), []byte(","), []byte("."), 1)
	}
	rate := r.number(document.FieldTaxRate, digits)
	if isPercent {
		rate = rate.Div(100)
	}
	if rate.Negative() || rate.Compare(decimal.FromInt(1)) >= 0 {
		r.fail(document.FieldTaxRate, "is not a rate from 0 to below 1; write 0.06 or 6%")
	}
	return rate
}

// otherColumns returns the values that are no field of a document as a JSON object, or nothing.
func (r *Reader) otherColumns(row *row) string {
	r.columns = r.columns[:0]
	for i := range row.others {
		name := row.others[i].name
		value := row.others[i].of(row.values)
		if len(value) == 0 {
			continue
		}
		isRounded := files.Rounded(value) && isCSV(row.change)
		if isRounded && row.fault == nil && property.Fold(name) == property.Fold(r.matchOn) {
			row.fault = &FieldFault{Field: r.matchOn, Value: string(value), Cause: rounded}
		}
		r.columns = wire.AppendQuoted(append(r.columns, ','), name)
		r.columns = wire.AppendQuoted(append(r.columns, ':'), value)
	}
	if len(r.columns) == 0 {
		return ""
	}
	r.columns[0] = '{'
	return strings.ToValidUTF8(string(append(r.columns, '}')), "\ufffd")
}

func (r *Reader) checkTaxable(row *row, code string) {
	if slices.Contains(r.taxable, code) {
		return
	}
	if _, known := currency.MinorDigits(code); known {
		r.taxable = append(r.taxable, code)
	} else {
		row.fail(document.FieldCurrency,
			"is not an ISO 4217 code, so a tax difference cannot be rounded to its minor unit")
	}
}

// caseCache remembers the few values of a field, each with its form in one letter case.
type caseCache []struct{ spelled, folded string }

func (w *caseCache) of(r *row, field int, value []byte, fold func(string) string) string {
	for i := range *w {
		if known := &(*w)[i]; known.spelled == string(value) {
			return known.folded
		}
	}
	spelled := r.text(field, value)
	folded := fold(spelled)
	if r.fault == nil && len(*w) < 32 {
		*w = append(*w, caseCache{{spelled, folded}}...)
	}
	return folded
}

func (r *row) number(field int, value []byte) decimal.Decimal {
	number, err := decimal.Parse(value)
	if err == nil {
		return number
	}
	if _, isBase64 := cdc.Decimal(value, 0); r.untyped() && isBase64 {
		r.fail(field, "is a base64 decimal, and no schema gives its scale; "+
			"state it under settlement.tables.NAME.scales")
	}
	r.fail(field, err.Error())
	return number
}
