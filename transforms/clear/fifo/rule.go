// Package fifo is the rule by which credits clear bills, oldest first. It is plain arithmetic on one party.
package fifo

import (
	"cmp"
	"slices"
	"strings"

	"tallyline/schemas/calendar"
	"tallyline/schemas/decimal"
	"tallyline/schemas/document"
)

// Rule clears parties. It is not safe for concurrent use.
type Rule struct {
	asOf          calendar.Day
	blockedBefore calendar.Day
	taxes         taxes
	credits       []credit
}

// credit is a document that can clear bills, and how much of it is unused.
type credit struct {
	*Document
	left decimal.Decimal
}

// NewRule returns the rule as of a day.
func NewRule(asOf calendar.Day, blockAfterMonths int) *Rule {
	date := asOf.Date()
	firstOfMonth := date.AddDate(0, 0, 1-date.Day())
	months := min(blockAfterMonths, 12_000) // more would overflow a date
	return &Rule{asOf: asOf, blockedBefore: calendar.DayOf(firstOfMonth.AddDate(0, -months, 0)), taxes: taxes{}}
}

// BlockedBefore returns the first day whose open bills block nobody.
func (r *Rule) BlockedBefore() calendar.Day { return r.blockedBefore }

var zero decimal.Decimal

// Clear sorts the documents of one party, and replaces s with their standing. Documents dated
// after the rule's day have no part in it.
func (r *Rule) Clear(documents []*Document, s *Standing) {
	slices.SortFunc(documents, func(a, b *Document) int {
		switch {
		case a.Currency != b.Currency:
			return strings.Compare(a.Currency, b.Currency)
		case a.Date != b.Date:
			return int(a.Date - b.Date)
		}
		return cmp.Or(strings.Compare(a.ID, b.ID), int(a.Kind)-int(b.Kind))
	})
	s.Reset()
	s.Allocations = slices.Grow(s.Allocations, len(documents))
	s.Bills = slices.Grow(s.Bills, len(documents))
	for first, i := 0, 1; i <= len(documents); i++ {
		if i == len(documents) || documents[i].Currency != documents[first].Currency {
			r.clearCurrency(documents[first:i], s)
			first = i
		}
	}
	blocks := func(a Account) bool { return a.OldestOpen != 0 && a.OldestOpen < r.blockedBefore }
	blocked := slices.ContainsFunc(s.Accounts, blocks)
	for i := range s.Accounts {
		s.Accounts[i].Blocked = blocked
	}
}

func (r *Rule) clearCurrency(documents []*Document, s *Standing) {
	for len(documents) > 0 && documents[len(documents)-1].Date > r.asOf {
		documents = documents[:len(documents)-1]
	}
	if len(documents) == 0 {
		return
	}
	credits := r.creditsOf(documents)
	account := Account{Currency: documents[0].Currency}
	var open, unused decimal.Sum
	for _, bill := range documents {
		if bill.Kind != document.Bill || bill.Amount.Negative() {
			continue
		}
		owed := bill.Amount
		for !bill.Held && owed != zero && len(credits) > 0 {
			oldest := &credits[0]
			amount := least(owed, oldest.left)
			s.Allocations = append(s.Allocations, Allocation{
				Currency:      bill.Currency,
				BillID:        bill.ID,
				CreditID:      oldest.ID,
				CreditKind:    oldest.Kind,
				Amount:        amount,
				TaxDifference: r.taxes.difference(amount, bill, oldest.Document),
			})
			owed = minus(owed, amount)
			oldest.left = minus(oldest.left, amount)
			if oldest.left == zero {
				credits = credits[1:]
			}
		}
		s.Bills = append(s.Bills, Bill{
			Currency: bill.Currency,
			ID:       bill.ID,
			Amount:   bill.Amount,
			Open:     owed,
			Date:     bill.Date,
			Held:     bill.Held,
		})
		if owed != zero && !bill.Held {
			open = open.Add(decimal.SumOf(owed))
			account.OldestOpen = cmp.Or(account.OldestOpen, bill.Date)
		}
	}
	for i := range credits {
		unused = unused.Add(decimal.SumOf(credits[i].left))
	}
	account.Open = total(open)
	account.Credit = total(unused)
	s.Accounts = append(s.Accounts, account)
}

// creditsOf returns the credits, oldest first, less what negative invoices and payments cancel.
func (r *Rule) creditsOf(documents []*Document) []credit {
	credits := slices.Grow(r.credits[:0], len(documents))
	for _, d := range documents {
		if d.Kind == document.Bill && d.Amount.Negative() && !d.Held {
			credits = append(credits, credit{d, d.Amount.Neg()})
		} else if d.Kind != document.Bill && d.Amount.Compare(zero) > 0 {
			credits = append(credits, credit{d, d.Amount})
		}
	}
	r.credits = credits
	for _, d := range documents {
		if d.Kind != document.Bill && d.Amount.Negative() {
			credits = cancelNewest(credits, d.Amount.Neg())
		}
	}
	return credits
}

// cancelNewest takes a refund off the newest credits. What they cannot cover is ignored.
func cancelNewest(credits []credit, refund decimal.Decimal) []credit {
	for refund != zero && len(credits) > 0 {
		newest := &credits[len(credits)-1]
		amount := least(refund, newest.left)
		refund = minus(refund, amount)
		newest.left = minus(newest.left, amount)
		if newest.left == zero {
			credits = credits[:len(credits)-1]
		}
	}
	return credits
}

func least(a, b decimal.Decimal) decimal.Decimal {
	if a.Compare(b) < 0 {
		return a
	}
	return b
}

// minus cannot overflow, since neither number is negative.
func minus(a, b decimal.Decimal) decimal.Decimal {
	difference, _ := decimal.SumOf(a).Add(decimal.SumOf(b.Neg())).Decimal()
	return difference
}

func total(sum decimal.Sum) document.Optional {
	if d, ok := sum.Decimal(); ok {
		return document.Some(d)
	}
	return document.Optional{}
}
