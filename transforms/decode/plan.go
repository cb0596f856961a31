package decode

import (
	"cmp"
	"maps"
	"slices"
	"unicode/utf8"

	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/schemas/property"
	"tallyline/schemas/wire"
)

// plan is a config, compiled: every property that it reads has a numbered slot.
type plan struct {
	config *config.Config
	slots  map[string]int
	// unhashed has the slots whose text is no part of a record's content. Those are its times, which
	// count as instants and not as they are spelled.
	unhashed map[int]bool
	numbers  []string // the properties that meters read as numbers
	wholes   []string // the properties that a filter asks the existence of

	mapping     mapping
	versions    map[string]*mapping
	envelope    envelope
	ip, country int // the slots of geoip, if the config has it

	types          map[string]*typePlan
	otherTypes     typePlan
	recentTypes    [32]*typePlan // by the length of their names
	hasRowIdentity bool
}

// mapping says where each field of the contract is. A record that lacks the mapped property may
// be in the event format itself, so the field's own name comes next, and its default last.
type mapping struct {
	mapped, native [event.FieldCount]int
	defaults       [event.FieldCount][]byte
	// metered is the fields that meters read under their own names, and that are mapped or have a default.
	metered []event.Field
}

// envelope has the slots of a CloudEvent's attributes.
type envelope struct {
	specVersion, id, source, eventType, subject, time, data, correction, correctedAt, dataBase64 int
}

// typePlan is what the config says of one event type.
type typePlan struct {
	name     string // empty for the types that have no plan of their own
	meters   []meterPlan
	index    meterIndex
	byRow    bool
	identity []int    // the slots of its properties, if the config names them
	names    []string // of the identity's properties

	sampled    calendar.Span // a day of which the sampler needs no more events
	identities uint          // a bit for each kind of identity that a record has had
}

type meterPlan struct {
	*config.Meter
	index      int
	span       calendar.Span // of the events that it takes
	value      int           // its slot, or unread
	numeric    bool          // the value is read as a number
	keepsUnits bool
	conditions []condition
	groups     []int // in the order of Meter.Dimensions
	details    []detail
	numbers    []int // the slots that it reads as numbers
}

type detail struct {
	label []byte // what stands before its value in JSON
	slot  int
}

func newPlan(c *config.Config) *plan {
	p := &plan{
		config:   c,
		slots:    map[string]int{},
		unhashed: map[int]bool{},
		types:    map[string]*typePlan{},
		versions: map[string]*mapping{},
	}
	p.mapping = p.compileMapping(config.Version{})
	for major, version := range c.Input.Versions {
		compiled := p.compileMapping(version)
		p.versions[major] = &compiled
	}
	slot := func(name string) int { return p.slot(config.Path{name}) }
	p.envelope = envelope{
		specVersion: slot("specversion"),
		id:          slot("id"),
		source:      slot("source"),
		eventType:   slot("type"),
		subject:     slot("subject"),
		time:        slot("time"),
		data:        slot("data"),
		correction:  slot("correction"),
		correctedAt: slot("correctedat"),
		dataBase64:  slot("data_base64"),
	}

	if c.GeoIP != nil {
		p.ip = p.slot(c.GeoIP.IP)
		p.country = p.slot(config.Country)
	}

	p.otherTypes = p.compileType("", c.Input.Identity[config.AnyType])
	for name := range c.Input.Identity {
		p.typePlan(name)
	}
	for i := range c.Meters {
		planned := p.typePlan(c.Meters[i].EventType)
		planned.meters = append(planned.meters, p.compileMeter(i))
	}
	for _, m := range p.mappings() {
		p.findMetered(m)
	}
	for _, planned := range p.types {
		planned.index = newMeterIndex(planned.meters)
	}
	return p
}

// mappings returns that of each version, and the one for records without a version.
func (p *plan) mappings() []*mapping {
	return append(slices.Collect(maps.Values(p.versions)), &p.mapping)
}

// meters yields those of all types.
func (p *plan) meters(yield func(*meterPlan) bool) {
	for _, planned := range p.types {
		for i := range planned.meters {
			if !yield(&planned.meters[i]) {
				return
			}
		}
	}
}

// findMetered lets a meter of $.quantity count the records of each version, wherever they have it.
func (p *plan) findMetered(m *mapping) {
	for field := range event.FieldCount {
		isElsewhere := m.mapped[field] != m.native[field] || m.defaults[field] != nil
		if isElsewhere && p.isMetered(m.native[field]) {
			m.metered = append(m.metered, field)
		}
		if slices.Contains(p.numbers, field.String()) {
			p.numbers = append(p.numbers, p.nameOf(m.mapped[field]))
		}
	}
}

// isMetered reports whether any meter reads a slot.
func (p *plan) isMetered(slot int) bool {
	for m := range p.meters {
		if m.value == slot || slices.Contains(m.groups, slot) ||
			slices.ContainsFunc(m.conditions, func(c condition) bool { return c.slot == slot }) ||
			slices.ContainsFunc(m.details, func(d detail) bool { return d.slot == slot }) {
			return true
		}
	}
	return false
}

func (p *plan) nameOf(slot int) string {
	for name, known := range p.slots {
		if known == slot {
			return name
		}
	}
	return ""
}

func (p *plan) slot(path config.Path) int {
	name := property.Path(path).Name()
	if _, ok := p.slots[name]; !ok {
		p.slots[name] = len(p.slots)
	}
	return p.slots[name]
}

func (p *plan) numberSlot(path config.Path) int {
	p.numbers = append(p.numbers, property.Path(path).Name())
	return p.slot(path)
}

func (p *plan) compileMapping(version config.Version) mapping {
	var m mapping
	for field, name := range event.FieldNames {
		path, fallback := p.config.Input.Source(version, event.Field(field))
		m.native[field] = p.slot(config.Path{name})
		m.mapped[field] = p.slot(path)
		if fallback != "" {
			m.defaults[field] = []byte(fallback)
		}
	}
	p.unhashed[m.mapped[event.OccurredAt]] = true
	p.unhashed[m.mapped[event.RecordedAt]] = true
	return m
}

func (p *plan) typePlan(name string) *typePlan {
	if p.types[name] == nil {
		identity, ok := p.config.Input.Identity[name]
		if !ok {
			identity = p.config.Input.Identity[config.AnyType]
		}
		compiled := p.compileType(name, identity)
		p.types[name] = &compiled
	}
	return p.types[name]
}

// typeOf returns the plan for a record's type. Trying a recent one first is cheaper than the map.
func (p *plan) typeOf(name []byte) *typePlan {
	recent := &p.recentTypes[len(name)%len(p.recentTypes)]
	if *recent == nil || (*recent).name != string(name) {
		*recent = p.types[string(name)]
		if *recent == nil {
			return &p.otherTypes
		}
	}
	return *recent
}

func (p *plan) compileType(name string, identity config.Identity) typePlan {
	t := typePlan{name: name, byRow: identity.Row}
	p.hasRowIdentity = p.hasRowIdentity || identity.Row
	for _, path := range identity.Properties {
		t.identity = append(t.identity, p.slot(path))
		t.names = append(t.names, property.Path(path).String())
	}
	return t
}

func (p *plan) compileMeter(index int) meterPlan {
	m := meterPlan{Meter: &p.config.Meters[index], index: index, value: unread}
	m.span = m.Span()
	aggregation := m.Measure()
	m.numeric = aggregation.Numeric()
	if m.numeric {
		m.value = p.numberSlot(m.ValueProperty)
		m.numbers = append(m.numbers, m.value)
	} else if aggregation.ReadsValue() {
		m.value = p.slot(m.ValueProperty)
	}
	m.keepsUnits = slices.ContainsFunc(p.mappings(), func(fields *mapping) bool {
		return m.value == fields.mapped[event.Quantity] || m.value == fields.native[event.Quantity]
	})
	for i := range m.Filter {
		c := p.compileCondition(&m.Filter[i])
		if c.numeric {
			m.numbers = append(m.numbers, p.numberSlot(c.Property))
		}
		m.conditions = append(m.conditions, c)
	}
	for _, name := range m.Dimensions() {
		m.groups = append(m.groups, p.slot(m.GroupBy[name]))
	}
	separator := "{"
	for _, name := range m.Details() {
		label := append(wire.AppendQuoted([]byte(separator), name), ':')
		m.details = append(m.details, detail{label: label, slot: p.slot(m.Detail[name])})
		separator = ","
	}
	return m
}

func (p *plan) compileCondition(from *config.Condition) condition {
	c := condition{Condition: from, slot: p.slot(from.Property), times: newTimeOperands(from, &p.config.Input)}
	if c.Exists != nil {
		c.whole = len(p.wholes)
		p.wholes = append(p.wholes, property.Path(c.Property).Name())
	}
	for _, operand := range c.Operands() {
		c.numeric = c.numeric || operand.Number != nil
		c.accents = c.accents || utf8.RuneCountInString(operand.Text) < len(operand.Text)
	}
	return c
}

// hints tell the file reader which columns matter.
func (p *plan) hints() files.Hints {
	names := map[string]bool{}
	for name := range p.slots {
		for path := property.Named(name); len(path) > 0; path = path[:len(path)-1] {
			names[path.Name()] = true
		}
	}
	// The config's own names get the first pick of the columns that match only loosely.
	rank := func(name string) int {
		if slot, ok := p.slots[name]; ok && p.isBuiltIn(name, slot) {
			return 1
		}
		return 0
	}
	sorted := slices.SortedFunc(maps.Keys(names), func(a, b string) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b))
	})
	return files.Hints{Names: sorted, Numbers: p.numbers, CSV: p.config.Input.CSV}
}

// isBuiltIn reports whether a slot is there only for the contract or for CloudEvents.
func (p *plan) isBuiltIn(name string, slot int) bool {
	ofEnvelope := p.envelope.specVersion <= slot && slot <= p.envelope.dataBase64
	return ofEnvelope || slices.Contains(event.FieldNames[:], name)
}
