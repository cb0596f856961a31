package compare

import (
	"bytes"
	"math/big"

	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/keyed"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/schemas/wire"
)

// account is a tenant's meter and unit over a day.
type account struct {
	meter                   *Meter
	fast, final             decimal.Sum
	fastEvents, finalEvents int64
	differingEvents         int64
	rows                    map[string]int64 // that differ, by cause
}

func (a *account) add(fast, final *side) {
	a.fast, a.final = a.fast.Add(fast.weight(a.meter.Additive)), a.final.Add(final.weight(a.meter.Additive))
	a.fastEvents = a.fastEvents + fast.events
	a.finalEvents = a.finalEvents + final.events
}

func (a *account) pastTolerance(limits config.Reconcile) bool {
	if a.differingEvents <= limits.MinEvents {
		return false
	}
	fast, fastFits := a.fast.Decimal()
	final, finalFits := a.final.Decimal()
	difference := new(big.Rat).Sub(fast.Rat(), final.Rat())
	allowed := new(big.Rat).Mul(final.Rat(), limits.Tolerance.Rat())
	return !fastFits || !finalFits || difference.Abs(difference).Cmp(allowed.Abs(allowed)) > 0
}

// places says where in a block each side of a series and window is, or 0 if it has no such row.
type places [recountExpectedSide + 1]uint32

func (p *places) sides(block []byte) (s sides) {
	for which, into := range [...]*side{&s.fast, &s.final, &s.expected, &s.recount, &s.expected} {
		if p[which] != 0 {
			*into, _ = cutSide(block[p[which]:])
		}
	}
	return s
}

// judge joins the sides in blocks that hold whole accounts. It is not safe for concurrent use.
type judge struct {
	runID  string
	meters map[string]*Meter
	limits config.Reconcile
	rows   tables.Batcher
	found  tally.Comparison

	block    []byte
	series   keyed.Table[places]
	accounts keyed.Table[account]
}

func (j *judge) judge(block []byte) {
	j.series.Reset()
	j.accounts.Reset()
	for rest := block; len(rest) > 0; {
		key, packed := wire.CutBytes(rest)
		var s side
		s, rest = cutSide(packed)
		if packed[0] == bothSides {
			j.found.Compared += s.count
			for a := j.account(accountOf(key)); s.count > 0; s.count-- {
				a.add(&s, &s)
			}
		} else {
			index, _ := j.series.Find(key)
			j.series.Value(index)[packed[0]] = uint32(len(block) - len(packed))
		}
	}
	for i := range j.series.Len() {
		j.judgeSeries(i, block)
	}
	for i := range j.accounts.Len() {
		if a := j.accounts.Value(i); len(a.rows) > 0 {
			row := unpackKey(j.accounts.Key(i))
			difference := tally.Difference{
				Meter: row.Meter, TenantID: row.TenantID, Unit: row.Unit, Day: row.Day.String(), Rows: a.rows, Unexplained: a.rows[tables.CauseUnexplained],
				FastEvents: a.fastEvents, FinalEvents: a.finalEvents, DifferingEvents: a.differingEvents,
			}
			alarming := difference.Unexplained > 0 || a.pastTolerance(j.limits)
			if id := j.found.Note(difference, alarming); alarming {
				j.rows.Findings = append(j.rows.Findings, tables.Finding{
					RunID: j.runID, Finding: id, Meter: row.Meter, Day: row.Day, TenantID: row.TenantID, Unit: row.Unit,
					Unexplained: difference.Unexplained, FastEvents: a.fastEvents, FinalEvents: a.finalEvents,
				})
				j.rows.Added()
			}
		}
	}
}

func (j *judge) account(key []byte) *account {
	at, fresh := j.accounts.Find(key)
	if fresh {
		slug, _ := wire.CutBytes(key)
		j.accounts.Value(at).meter = j.meters[string(slug)]
	}
	return j.accounts.Value(at)
}

func (j *judge) judgeSeries(index int, block []byte) {
	key := j.series.Key(index)
	s := j.series.Value(index).sides(block)
	fast, final := &s.fast, &s.final
	owner := accountOf(key)
	a := j.account(owner)
	a.add(fast, final)
	window, _ := wire.CutUint(key[len(owner):])
	start := tables.Micros(window).Nanos()
	if !a.meter.Recounted.Contains(start) {
		s.recount, s.unproven = s.final, a.meter.Redefined.Contains(start)
	}
	differs := !fast.hasValueOf(final) || s.agreeByChance()
	if differs || fast.events+final.events > 0 && !s.unproven {
		j.found.Compared++
	}
	if !differs {
		return
	}
	row := unpackKey(key)
	row.Cause, row.Amounts = s.explain()
	row.RunID = j.runID
	row.FastValue = numberOf(fast.value)
	row.FinalValue = numberOf(final.value)
	row.FastEvents = fast.events
	row.FinalEvents = final.events
	a.differingEvents += s.differingEvents()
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
