package compare

import (
	"bytes"
	"math/big"
	"strings"

	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/schemas/wire"
	"tallyline/transforms/aggregate"
	"tallyline/transforms/keyed"
)

// sides are the rows of a series and window.
type sides [expectedSide + 1]side

func (s *side) hasValueOf(other *side) bool {
	return (s.events == 0) == (other.events == 0) && bytes.Equal(s.value, other.value)
}

// agreeByChance reports whether the values should differ, so that a loss must have made up for it.
func (s *sides) agreeByChance() bool {
	fast, expected := &s[fastSide], &s[expectedSide]
	return len(expected.reasons) > 0 && fast.events != expected.events && !fast.hasValueOf(expected)
}

// explain gives the causes that a backfill found only if the fast row is exactly, in its value and
// its number of events, what that backfill recomputed for it.
func (s *sides) explain(redefined bool) (cause, amounts string) {
	fast, expected := &s[fastSide], &s[expectedSide]
	if len(expected.reasons) > 0 && fast.events == expected.events && fast.hasValueOf(expected) {
		cause, amounts, _ = strings.Cut(string(expected.reasons), " ")
		return cause, amounts
	}
	if cause = tables.CauseUnexplained; redefined {
		cause = tables.CauseDefinition
	}
	return cause, `{"` + cause + `":` + aggregate.Difference(fast.result(), s[finalSide].result()) + "}"
}

func (s *side) result() *decimal.Decimal {
	switch {
	case s.events == 0:
		return new(decimal.Decimal)
	case len(s.value) == 0:
		return nil
	}
	return new(decimal.FromBytes(s.value))
}

// weight is the value where values add up over a day, else the number of events.
func (s *side) weight(additive bool) decimal.Sum {
	if additive && len(s.value) > 0 {
		return decimal.SumOf(decimal.FromBytes(s.value))
	}
	return decimal.SumOf(decimal.FromInt(s.events))
}

// account is a tenant's meter and unit over a day.
type account struct {
	firstKey                int
	meter                   *Meter
	fast, final             decimal.Sum
	fastEvents, finalEvents int64
	differingEvents         int64
	rows                    map[string]int64 // that differ, by cause
}

func (a *account) pastTolerance(limits config.Reconcile) bool {
	if a.differingEvents <= limits.MinEvents {
		return false
	}
	fast, fastFits := a.fast.Decimal()
	final, finalFits := a.final.Decimal()
	difference, allowed := new(big.Rat).Sub(fast.Rat(), final.Rat()), new(big.Rat).Mul(final.Rat(), limits.Tolerance.Rat())
	return !fastFits || !finalFits || difference.Abs(difference).Cmp(allowed.Abs(allowed)) > 0
}

// judge joins the sides in blocks that hold whole accounts. It is not safe for concurrent use.
type judge struct {
	runID  string
	meters map[string]*Meter
	limits config.Reconcile
	rows   tables.Batcher
	found  tally.Comparison

	block    []byte
	series   keyed.Table[sides]
	accounts keyed.Table[account]
}

func (j *judge) judge(block []byte) {
	j.series.Reset()
	j.accounts.Reset()
	for len(block) > 0 {
		key, rest := wire.CutBytes(block)
		index, _ := j.series.Find(key)
		which, s, rest := cutSide(rest)
		j.series.Value(index)[which], block = s, rest
	}
	for i := range j.series.Len() {
		j.judgeSeries(i)
	}
	for i := range j.accounts.Len() {
		if a := j.accounts.Value(i); len(a.rows) > 0 {
			row := unpackKey(j.series.Key(a.firstKey))
			difference := tally.Difference{
				Meter: row.Meter, TenantID: row.TenantID, Unit: row.Unit, Day: row.Day.String(), Rows: a.rows, Unexplained: a.rows[tables.CauseUnexplained],
				FastEvents: a.fastEvents, FinalEvents: a.finalEvents, DifferingEvents: a.differingEvents,
			}
			j.found.Note(difference, difference.Unexplained > 0 || a.pastTolerance(j.limits))
		}
	}
}

func (j *judge) judgeSeries(index int) {
	key, s := j.series.Key(index), j.series.Value(index)
	fast, final := &s[fastSide], &s[finalSide]
	at, fresh := j.accounts.Find(accountOf(key))
	a := j.accounts.Value(at)
	if fresh {
		slug, _ := wire.CutBytes(key)
		a.firstKey, a.meter = index, j.meters[string(slug)]
	}
	a.fast, a.final = a.fast.Add(fast.weight(a.meter.Additive)), a.final.Add(final.weight(a.meter.Additive))
	a.fastEvents, a.finalEvents = a.fastEvents+fast.events, a.finalEvents+final.events
	if j.found.Compared++; fast.hasValueOf(final) && !s.agreeByChance() {
		return
	}
	row := unpackKey(key)
	redefined := a.meter.Redefined.Contains(row.WindowStart.Nanos())
	if fast.hasValueOf(final) && redefined {
		return
	}
	row.Cause, row.Amounts = s.explain(redefined)
	row.RunID, row.FastValue, row.FinalValue, row.FastEvents, row.FinalEvents = j.runID, numberOf(fast.value), numberOf(final.value), fast.events, final.events
	a.differingEvents += max(final.events-fast.events, fast.events-final.events, 1)
	tally.Increase(&a.rows, row.Cause, 1)
	tally.Increase(&j.found.Causes, row.Cause, 1)
	j.rows.Divergence = append(j.rows.Divergence, row)
	j.rows.Added()
}

func numberOf(value []byte) tables.Number {
	if len(value) == 0 {
		return nil
	}
	return tables.Number(bytes.Clone(value))
}
