package decode

import (
	"slices"

	"tallyline/schemas/config"
)

// meterIndex spares an event the filters that cannot hold. Where a type has many meters, they mostly
// differ in the text that they ask of one property, such as a model or a route.
type meterIndex struct {
	slot   int
	byText map[string][]*meterPlan // nil if too few meters ask for a text
	others []*meterPlan            // for any other text; these are in each list of byText too
}

// fewestIndexed is the number of meters from which a lookup is cheaper than trying their filters.
const fewestIndexed = 4

// newMeterIndex keeps each list in the order of the meters.
func newMeterIndex(meters []meterPlan) meterIndex {
	index := meterIndex{slot: mostAskedSlot(meters)}
	if index.slot != unread {
		index.byText = map[string][]*meterPlan{}
	}
	for i := range meters {
		index.add(&meters[i])
	}
	return index
}

// mostAskedSlot returns the property of which most meters ask a text, or unread if too few do.
func mostAskedSlot(meters []meterPlan) int {
	best := unread
	askers := map[int]int{unread: fewestIndexed - 1}
	for i := range meters {
		for _, c := range meters[i].conditions {
			if meters[i].textsAsked(c.slot) == nil {
				continue
			}
			askers[c.slot]++
			if askers[c.slot] > askers[best] {
				best = c.slot
			}
		}
	}
	return best
}

func (x *meterIndex) add(m *meterPlan) {
	texts := m.textsAsked(x.slot)
	if texts == nil {
		x.others = append(x.others, m)
		for text, list := range x.byText {
			x.byText[text] = append(list, m)
		}
	}
	for _, operand := range texts {
		list, known := x.byText[operand.Text]
		if !known {
			list = slices.Clone(x.others)
		}
		if !slices.Contains(list, m) {
			x.byText[operand.Text] = append(list, m)
		}
	}
}

// textsAsked returns the texts of which the meter's filter needs a property to be one, byte for byte.
// It returns nil if the filter has none, or takes other spellings too.
func (m *meterPlan) textsAsked(slot int) []config.Operand {
	if slices.Contains(m.numbers, slot) {
		return nil
	}
	hasSpellings := func(o config.Operand) bool { return o.Boolean || o.Time }
	for _, c := range m.conditions {
		texts := c.In
		if c.Eq != nil {
			texts = []config.Operand{*c.Eq}
		}
		if c.slot == slot && len(texts) > 0 && !c.accents && !slices.ContainsFunc(texts, hasSpellings) {
			return texts
		}
	}
	return nil
}

// candidates returns the meters that may take the current record.
func (d *Decoder) candidates() []*meterPlan {
	index := &d.planned.index
	if index.byText != nil {
		if meters, ok := index.byText[string(d.textOf(index.slot))]; ok {
			return meters
		}
	}
	return index.others
}
