package fifo

import (
	"tallyline/schemas/calendar"
	"tallyline/schemas/decimal"
	"tallyline/schemas/document"
)

// Document is a bill, or an eligible invoice or payment.
type Document struct {
	Currency string
	ID       string
	Amount   decimal.Decimal
	TaxRate  document.Optional
	Date     calendar.Day
	Kind     document.Kind
	Held     bool // a bill that neither clears nor blocks
}

// Allocation is the part of a bill that one credit clears.
type Allocation struct {
	Currency, BillID, CreditID string
	CreditKind                 document.Kind
	Amount, TaxDifference      decimal.Decimal
}

// Bill is how far a bill is cleared.
type Bill struct {
	Currency, ID string
	Amount, Open decimal.Decimal
	Date         calendar.Day
	Held         bool
}

// Account is where a party stands in one currency. A total of more than 20 digits is absent.
type Account struct {
	Currency     string
	Open, Credit document.Optional
	OldestOpen   calendar.Day // zero if no bill is open
	Blocked      bool
}

// Standing is all that a party's documents come to.
type Standing struct {
	Allocations []Allocation
	Bills       []Bill
	Accounts    []Account
}

// Reset empties the standing, and keeps its memory.
func (s *Standing) Reset() {
	s.Allocations = s.Allocations[:0]
	s.Bills = s.Bills[:0]
	s.Accounts = s.Accounts[:0]
}

// Empty reports whether the standing has nothing.
func (s *Standing) Empty() bool { return len(s.Allocations)+len(s.Bills)+len(s.Accounts) == 0 }

// Blocked reports whether the party is blocked.
func (s *Standing) Blocked() bool { return len(s.Accounts) > 0 && s.Accounts[0].Blocked }
