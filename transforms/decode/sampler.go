package decode

import (
	"slices"
	"time"

	"tallyline/schemas/calendar"
	"tallyline/schemas/event"
	"tallyline/schemas/property"
	"tallyline/schemas/tally"
)

const (
	// samplesPerDay is how many of a day's events are tried on a meter that counts none.
	samplesPerDay = 32
	// mostUnmeteredTypes bounds a day's notes where event_type is mapped to something like an id.
	mostUnmeteredTypes = 200
)

// sampler notes the event types of each day, and why meters leave out the first events of theirs.
// The zero value is ready to use.
type sampler struct {
	quarters map[int64]*sampledDay // by quarter of an hour, which no billing day splits
	days     map[calendar.Day]*sampledDay
	notes    map[tally.TypeNote]int64 // the samples of each
}

type sampledDay struct {
	day       calendar.Day
	span      calendar.Span
	types     map[string]*sampledType
	unmetered int
}

// sampledType has the meters that have yet to count an event, or to use up their samples.
type sampledType struct{ waiting []*sampledMeter }

type sampledMeter struct {
	index   int // among the meters of the type
	samples int
}

// add looks at the decoder's last event. For nearly all, that is one comparison.
func (s *sampler) add(d *Decoder) {
	if !d.planned.sampled.Contains(d.Event.Occurred) && d.Event.Kind != event.Void {
		s.sample(d)
	}
}

func (s *sampler) sample(d *Decoder) {
	day := s.dayOf(d.calendar, d.Event.Occurred)
	seen := day.types[string(d.eventType)]
	if seen == nil {
		if len(d.planned.meters) == 0 && day.unmetered >= mostUnmeteredTypes {
			return
		}
		seen = day.addType(string(d.eventType), d.planned.meters)
		s.notes[tally.TypeNote{Day: day.day, EventType: string(d.eventType)}] = 0
	}
	seen.waiting = slices.DeleteFunc(seen.waiting, func(waiting *sampledMeter) bool {
		return s.try(d, day.day, waiting)
	})
	if len(seen.waiting) == 0 && d.planned != &d.plan.otherTypes {
		d.planned.sampled = day.span
	}
}

// try gives the last event to a meter, and reports whether the meter needs no more samples that day.
func (s *sampler) try(d *Decoder, day calendar.Day, waiting *sampledMeter) (done bool) {
	m := &d.planned.meters[waiting.index]
	if !m.span.Contains(d.Event.Occurred) {
		return false
	}
	reasons := d.obstacles(m)
	for _, reason := range reasons {
		s.notes[tally.TypeNote{Day: day, EventType: m.EventType, Meter: m.Slug, Reason: reason}]++
	}
	waiting.samples++
	return len(reasons) == 0 || waiting.samples == samplesPerDay
}

func (s *sampler) dayOf(days calendar.Calendar, occurred int64) *sampledDay {
	quarter := occurred / int64(15*time.Minute)
	if known := s.quarters[quarter]; known != nil {
		return known
	}
	if s.days == nil {
		s.quarters = map[int64]*sampledDay{}
		s.days = map[calendar.Day]*sampledDay{}
		s.notes = map[tally.TypeNote]int64{}
	}
	day := days.Day(occurred)
	if s.days[day] == nil {
		s.days[day] = &sampledDay{day: day, span: days.Span(day), types: map[string]*sampledType{}}
	}
	s.quarters[quarter] = s.days[day]
	return s.days[day]
}

func (day *sampledDay) addType(name string, meters []meterPlan) *sampledType {
	seen := new(sampledType)
	for i := range meters {
		if !meters[i].span.Intersect(day.span).Empty() {
			seen.waiting = append(seen.waiting, &sampledMeter{index: i})
		}
	}
	if len(meters) == 0 {
		day.unmetered++
	}
	day.types[name] = seen
	return seen
}

// take returns the notes that have gathered since it was last called.
func (s *sampler) take() []tally.TypeNote {
	var notes []tally.TypeNote
	for note, samples := range s.notes {
		note.Samples = samples
		notes = append(notes, note)
	}
	clear(s.notes)
	return notes
}

// obstacles returns all that keeps a meter from counting the last event. It goes on past the first,
// so that a misspelt property stands out as the one that every sample has.
func (d *Decoder) obstacles(m *meterPlan) []string {
	var reasons []string
	for i := range m.conditions {
		c := &m.conditions[i]
		text := d.subjectOf(m, c)
		holds, fault := d.judge(c, text)
		switch {
		case fault != nil:
			reasons = append(reasons, fault.Subject+" is unreadable")
		case holds:
		case text == nil:
			reasons = append(reasons, property.Path(c.Property).String()+" is absent")
		default:
			reasons = append(reasons, property.Path(c.Property).String()+" fails the filter")
		}
	}
	var reading event.Reading
	if fault := d.read(m, &reading); fault != nil {
		reasons = append(reasons, fault.Subject+" is unreadable")
	} else if reading.Outcome == event.Absent {
		reasons = append(reasons, property.Path(m.ValueProperty).String()+" is absent")
	}
	slices.Sort(reasons)
	return slices.Compact(reasons)
}
