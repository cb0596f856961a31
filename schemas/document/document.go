// Package document has the bills, invoices and payments of settlement, and says which of a
// document's versions is current.
package document

import (
	"cmp"
	"fmt"
	"strings"

	"tallyline/schemas/calendar"
	"tallyline/schemas/decimal"
)

// Kind is a document's part in clearing.
type Kind uint8

// The kinds, in the order that breaks a tie of date and id.
const (
	Bill Kind = iota
	Invoice
	Payment
)

var kindNames = [...]string{"bill", "invoice", "payment"}

func (k Kind) String() string { return kindNames[k] }

// KindOf reads a kind in any letter case.
func KindOf(name string) (Kind, bool) {
	for kind, known := range kindNames {
		if len(name) == len(known) && strings.EqualFold(name, known) {
			return Kind(kind), true
		}
	}
	return 0, false
}

// The fields of a document, as indexes of FieldNames.
const (
	FieldKind = iota
	FieldID
	FieldParty
	FieldDate
	FieldAmount
	FieldCurrency
	FieldStatus
	FieldTaxRate
	FieldVersion
	Fields
)

// FieldNames are the columns of a document that needs no mapping.
var FieldNames = [Fields]string{
	"kind", "id", "party_id", "date", "amount", "currency", "status", "tax_rate", "version",
}

// Optional is a number that may be absent.
type Optional struct {
	decimal.Decimal
	Valid bool
}

// Some returns a number that is present.
func Some(d decimal.Decimal) Optional { return Optional{Decimal: d, Valid: true} }

// Compare puts an absent number first.
func (o Optional) Compare(other Optional) int {
	return cmp.Or(compareBools(o.Valid, other.Valid), o.Decimal.Compare(other.Decimal))
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// Content is what a version says of its document. A deletion has at most a status.
type Content struct {
	Deleted  bool
	PartyID  string
	Date     calendar.Day
	Amount   decimal.Decimal
	Currency string
	Status   string // in lower case
	TaxRate  Optional
	// Columns is a JSON object of the row's other columns, or empty. They are kept for matchOn.
	Columns string
}

// Blank is a document's content when several tables read its row, and its own amount is empty. It
// deletes earlier versions. But another row at the same position may have the amount, and that wins.
var Blank = Content{Deleted: true, Status: "no amount"}

func (c *Content) isBlank() bool { return c.Deleted && c.Status == Blank.Status }

// endsRow reports whether the row itself was deleted.
func (c *Content) endsRow() bool { return c.Deleted && !c.isBlank() }

// compare orders the contents at one position. The greatest counts.
func (c *Content) compare(other *Content) int {
	return cmp.Or(
		compareBools(other.isBlank(), c.isBlank()),
		compareBools(c.Deleted, other.Deleted),
		c.Amount.Compare(other.Amount),
		cmp.Compare(c.Date, other.Date),
		strings.Compare(c.PartyID, other.PartyID),
		strings.Compare(c.Currency, other.Currency),
		strings.Compare(c.Status, other.Status),
		c.TaxRate.Compare(other.TaxRate),
		strings.Compare(c.Columns, other.Columns),
	)
}

// Version is one state of a document.
type Version struct {
	Kind Kind
	ID   string
	Content
	Position Position
	Source   Source
	// Mapping numbers the config by which the version was read. It rises with each change.
	Mapping int64
	// Stored says that the warehouse has it already.
	Stored bool
}

// Name spells the document's identity.
func (v *Version) Name() string { return v.Kind.String() + " " + v.ID }

func (v *Version) String() string {
	if v.Deleted {
		return cmp.Or(v.Status, "deleted") + " at " + v.Position.String()
	}
	text := fmt.Sprint(v.Amount, " ", v.Currency, " of ", v.Date, " for ", v.PartyID)
	if v.TaxRate.Valid {
		text += " taxed " + v.TaxRate.String()
	}
	return strings.Join(strings.Fields(text+" "+v.Status+" "+v.Columns), " ") + " at " + v.Position.String()
}
