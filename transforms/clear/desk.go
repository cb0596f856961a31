package clear

import (
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/transforms/clear/clearing"
)

// desk clears one party at a time, reusing its memory. The party's standing before the run comes from
// the warehouse, or is what its documents in the index come to.
type desk struct {
	terms *Terms
	rules map[calendar.Day]*clearing.Rule

	documents [leavingItem + 1][]clearing.Document // by the kind of their items
	// stands is the day as of which the stored documents were cleared, and touched says that a tick sent them.
	stands  calendar.Day
	touched bool

	order         []*clearing.Document // after clear, the party's current documents
	before, after clearing.Standing
}

func (d *desk) reset() {
	for kind := range d.documents {
		d.documents[kind] = d.documents[kind][:0]
	}
	d.stands = d.terms.Cleared
	d.touched = false
	d.order = d.order[:0]
	d.before.Reset()
}

// clear works out the standing before, unless that was unpacked, and the one after.
func (d *desk) clear() {
	d.take(storedItem)
	if len(d.order) > 0 {
		d.drop(retractedItem)
		d.rule(d.stands).Clear(d.order, &d.before)
	}
	d.drop(leavingItem)
	if !d.touched { // Resolve has sent all that stay
		d.order = d.order[:0]
	}
	d.take(resolvedItem)
	d.rule(d.terms.AsOf).Clear(d.order, &d.after)
}

func (d *desk) take(kind int) {
	d.order = slices.Grow(d.order, len(d.documents[kind]))
	for i := range d.documents[kind] {
		d.order = append(d.order, &d.documents[kind][i])
	}
}

// drop removes one equal document for each of a kind.
func (d *desk) drop(kind int) {
	if len(d.documents[kind]) == 0 {
		return
	}
	gone := map[clearing.Document]int{}
	for _, document := range d.documents[kind] {
		gone[document]++
	}
	d.order = slices.DeleteFunc(d.order, func(document *clearing.Document) bool {
		if gone[*document] == 0 {
			return false
		}
		gone[*document]--
		return true
	})
}

func (d *desk) rule(asOf calendar.Day) *clearing.Rule {
	if d.rules[asOf] == nil {
		d.rules[asOf] = d.terms.newRule(asOf)
	}
	return d.rules[asOf]
}
