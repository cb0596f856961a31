package compare

import (
	"bytes"
	"math/big"

	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/schemas/wire"
	"tallyline/transforms/keyed"
)

// pair is both sides of a series and window.
type pair struct{ fast, final side }

// cause says why the sides differ, or is empty if they agree. Lateness is the cause only if the
// fast row is exactly what the final one would be without its late events.
func (p *pair) cause() string {
	switch {
	case (p.fast.events == 0) == (p.final.events == 0) && bytes.Equal(p.fast.value, p.final.value):
		return ""
	case p.final.lateEvents > 0 && p.fast.events == p.final.events-p.final.lateEvents && bytes.Equal(p.fast.value, p.final.onTimeValue):
		return tables.CauseLate
	}
	return tables.CauseUnexplained
}

// account is a tenant's meter and unit over a day.
type account struct {
	firstKey                int
	fast, final             decimal.Sum
	fastEvents, finalEvents int64
	differingEvents         int64
	unexplained             int64
}

func (a *account) add(p *pair, cause string) {
	a.fast, a.final = a.fast.Add(p.fast.weight()), a.final.Add(p.final.weight())
	a.fastEvents, a.finalEvents = a.fastEvents+p.fast.events, a.finalEvents+p.final.events
	if cause != "" {
		a.differingEvents += max(p.final.events-p.fast.events, p.fast.events-p.final.events)
	}
	if cause == tables.CauseUnexplained {
		a.unexplained++
	}
}

// weight is the value where values add up over a day, else the number of events.
func (s *side) weight() decimal.Sum {
	if s.additive && len(s.value) > 0 {
		return decimal.SumOf(decimal.FromBytes(s.value))
	}
	return decimal.SumOf(decimal.FromInt(s.events))
}

func (a *account) alarming(limits config.Reconcile) bool {
	if a.unexplained > 0 || a.differingEvents <= limits.MinEvents {
		return a.unexplained > 0
	}
	fast, fastFits := a.fast.Decimal()
	final, finalFits := a.final.Decimal()
	difference, allowed := new(big.Rat).Sub(fast.Rat(), final.Rat()), new(big.Rat).Mul(final.Rat(), limits.Tolerance.Rat())
	return !fastFits || !finalFits || difference.Abs(difference).Cmp(allowed.Abs(allowed)) > 0
}

// judge joins the sides in blocks that hold whole accounts. It is not safe for concurrent use.
type judge struct {
	runID  string
	limits config.Reconcile
	rows   tables.Batcher
	found  tally.Comparison

	block    []byte
	pairs    keyed.Table[pair]
	accounts keyed.Table[account]
}

func (j *judge) judge(block []byte) {
	j.pairs.Reset()
	j.accounts.Reset()
	for len(block) > 0 {
		key, rest := wire.CutBytes(block)
		index, _ := j.pairs.Find(key)
		var s side
		if s, block = cutSide(rest); s.isFinal {
			j.pairs.Value(index).final = s
		} else {
			j.pairs.Value(index).fast = s
		}
	}
	for i := range j.pairs.Len() {
		j.judgePair(i)
	}
	for i := range j.accounts.Len() {
		if a := j.accounts.Value(i); a.alarming(j.limits) {
			row := unpackKey(j.pairs.Key(a.firstKey))
			j.found.Findings = append(j.found.Findings, tally.Finding{
				Meter: row.Meter, TenantID: row.TenantID, Unit: row.Unit, Day: row.Day.String(),
				Unexplained: a.unexplained, FastEvents: a.fastEvents, FinalEvents: a.finalEvents,
			})
		}
	}
}

func (j *judge) judgePair(index int) {
	key, p := j.pairs.Key(index), j.pairs.Value(index)
	at, fresh := j.accounts.Find(accountOf(key))
	if fresh {
		j.accounts.Value(at).firstKey = index
	}
	cause := p.cause()
	j.accounts.Value(at).add(p, cause)
	if j.found.Compared++; cause == "" {
		return
	}
	tally.Increase(&j.found.Causes, cause, 1)
	row := unpackKey(key)
	row.RunID, row.Cause, row.FastEvents, row.FinalEvents = j.runID, cause, p.fast.events, p.final.events
	row.FastValue, row.FinalValue = numberOf(p.fast.value), numberOf(p.final.value)
	j.rows.Divergence = append(j.rows.Divergence, row)
	j.rows.Added()
}

func numberOf(value []byte) tables.Number {
	if len(value) == 0 {
		return nil
	}
	return tables.Number(bytes.Clone(value))
}
