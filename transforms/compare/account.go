package compare

import (
	"math/big"

	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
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
	a.fast = a.fast.Add(fast.weight(a.meter.Additive))
	a.final = a.final.Add(final.weight(a.meter.Additive))
	a.fastEvents += fast.events
	a.finalEvents += final.events
}

// pastTolerance reports whether the differences are past both limits. A sum that overflows is past
// any tolerance.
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
