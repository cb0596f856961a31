package decode

import (
	"slices"

	"tallyline/schemas/config"
)

// sieve spares an event the filters that cannot hold. Where a type has many meters, they mostly differ
// in the text that they ask of one property, such as a model or a route.
type sieve struct {
	slot   int
	byText map[string][]*meterPlan // nil if too few meters ask for a text
	others []*meterPlan            // for any other text; these are in each list of byText too
}

// fewestSieved is where a lookup becomes cheaper than trying the filters.
const fewestSieved = 4

// newSieve keeps each list in the order of the meters.
func newSieve(meters []meterPlan) sieve {
	s := sieve{slot: unread}
	askers := map[int]int{unread: fewestSieved - 1}
	for i := range meters {
		for _, c := range meters[i].conditions {
			if meters[i].textsAsked(c.slot) == nil {
				continue
			}
			askers[c.slot]++
			if askers[c.slot] > askers[s.slot] {
				s.slot, s.byText = c.slot, map[string][]*meterPlan{}
			}
		}
	}
	for i := range meters {
		m := &meters[i]
		texts := m.textsAsked(s.slot)
		if texts == nil {
			s.others = append(s.others, m)
			for text, list := range s.byText {
				s.byText[text] = append(list, m)
			}
		}
		for _, operand := range texts {
			list, known := s.byText[operand.Text]
			if !known {
				list = slices.Clone(s.others)
			}
			if !slices.Contains(list, m) {
				s.byText[operand.Text] = append(list, m)
			}
		}
	}
	return s
}

// textsAsked returns texts of which a property must be one, byte for byte, if the meter's filter has such.
func (m *meterPlan) textsAsked(slot int) []config.Operand {
	for _, c := range m.conditions {
		texts := c.In
		if c.Eq != nil {
			texts = []config.Operand{*c.Eq}
		}
		loose := c.accents || slices.Contains(m.numbers, slot) || slices.ContainsFunc(texts, func(o config.Operand) bool { return o.Boolean || o.Time })
		if c.slot == slot && len(texts) > 0 && !loose {
			return texts
		}
	}
	return nil
}

// candidates returns the meters that may take the current record.
func (d *Decoder) candidates() []*meterPlan {
	s := &d.planned.sieve
	if s.byText != nil {
		if meters, ok := s.byText[string(d.textOf(s.slot))]; ok {
			return meters
		}
	}
	return s.others
}
