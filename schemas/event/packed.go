package event

import (
	"encoding/binary"
	"iter"
	"slices"

	"tallyline/schemas/wire"
)

// Fingerprint is a 128-bit hash of a tenant, an event type and an identity.
type Fingerprint struct{ Hi, Lo uint64 }

// Kind tells an original from a correction. Of two corrections made at one time, the larger wins.
type Kind byte

// The kinds.
const (
	Original Kind = iota
	Amend
	Void
)

// Event is a valid record, reduced to what dedup and the meters need.
type Event struct {
	Fingerprint Fingerprint
	Kind        Kind
	Occurred    int64  // Unix nanoseconds
	Arrival     int64  // for a correction, its corrected_at
	Content     uint32 // a hash of the whole record that breaks ties, whatever the meters and the format
	File        uint32 // the index of its file in the run
	// Turn is the number of the archive's segment that holds the event, and zero in a plain file.
	Turn int64
	// Missed says that the event's window had closed when a stream got that segment.
	Missed bool

	Tenant   []byte
	Readings []byte // see Reading.Append
	// Details has, for each reading of a meter with detail, the meter's index and then the JSON. They
	// are no part of how the event is metered.
	Details []byte
	// Trailer is the event's type when it has no readings, else an Origin when a reading is
	// Unreadable, else empty. A backfill gives a void its number in its file, and then its Origin.
	Trailer []byte
}

// Dated reports whether the event says when it occurred. A void need not.
func (e *Event) Dated() bool { return e.Kind != Void || e.Occurred != e.Arrival }

// fixedSize is that of the fingerprint, the arrival, the content and the kind, which follow the length.
const fixedSize = 16 + 8 + 4 + 1

// Append packs e, behind its length.
func (e *Event) Append(dst []byte) []byte {
	start := len(dst)
	dst = slices.Grow(dst, 4+fixedSize)[:start+4+fixedSize]
	head := (*[4 + fixedSize]byte)(dst[start:])
	binary.LittleEndian.PutUint64(head[4:], e.Fingerprint.Hi)
	binary.LittleEndian.PutUint64(head[12:], e.Fingerprint.Lo)
	binary.LittleEndian.PutUint64(head[20:], uint64(e.Arrival))
	binary.LittleEndian.PutUint32(head[28:], e.Content)
	head[32] = byte(e.Kind)
	dst = binary.AppendVarint(dst, e.Arrival-e.Occurred)
	turn := uint64(e.Turn) << 1
	if e.Missed {
		turn++
	}
	dst = wire.AppendUint(wire.AppendUint(dst, uint64(e.File)), turn)
	dst = wire.AppendBytes(dst, e.Tenant)
	dst = wire.AppendBytes(dst, e.Readings)
	if len(e.Details)+len(e.Trailer) > 0 {
		dst = append(wire.AppendBytes(dst, e.Details), e.Trailer...)
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start))
	return dst
}

// Packed is what Event.Append wrote, and possibly more events behind it.
type Packed []byte

// Size returns the length of the first event.
func (p Packed) Size() int { return int(binary.LittleEndian.Uint32(p)) }

// Fingerprint returns the first event's fingerprint.
func (p Packed) Fingerprint() Fingerprint {
	return Fingerprint{Hi: binary.LittleEndian.Uint64(p[4:]), Lo: binary.LittleEndian.Uint64(p[12:])}
}

// Arrival returns the first event's arrival.
func (p Packed) Arrival() int64 { return int64(binary.LittleEndian.Uint64(p[20:])) }

// Unpack fills e from the first event. Its slices point into p.
func (p Packed) Unpack(e *Event) {
	e.Fingerprint = p.Fingerprint()
	e.Arrival = p.Arrival()
	e.Content = binary.LittleEndian.Uint32(p[28:])
	e.Kind = Kind(p[32])
	rest := []byte(p[4+fixedSize : p.Size()])
	delay, size := binary.Varint(rest)
	e.Occurred = e.Arrival - delay
	file, rest := wire.CutUint(rest[size:])
	turn, rest := wire.CutUint(rest)
	e.File = uint32(file)
	e.Turn = int64(turn >> 1)
	e.Missed = turn&1 == 1
	e.Tenant, rest = wire.CutBytes(rest)
	e.Readings, rest = wire.CutBytes(rest)
	e.Details, e.Trailer = nil, nil
	if len(rest) > 0 {
		e.Details, e.Trailer = wire.CutBytes(rest)
	}
}

// All yields each event on its own.
func (p Packed) All() iter.Seq[Packed] {
	return func(yield func(Packed) bool) {
		for len(p) > 0 && yield(p[:p.Size()]) {
			p = p[p.Size():]
		}
	}
}

// Outcome is what a meter made of an event that passed its filter.
type Outcome byte

// The outcomes.
const (
	Measured   Outcome = iota
	Absent             // the event has no value for the meter
	Unreadable         // Reading.Value is the reason, and Reading.Group the same without the value
)

// Reading is what one event means to one meter.
type Reading struct {
	Meter   int // its index in the config
	Outcome Outcome
	Group   []byte // the unit and then each dimension, each by wire.AppendBytes; empty is null
	Value   []byte // a decimal's bytes, a distinct value's text, or nothing if the meter reads no value
}

// Append packs r.
func (r *Reading) Append(dst []byte) []byte {
	dst = wire.AppendUint(dst, uint64(r.Meter)<<2|uint64(r.Outcome))
	return wire.AppendBytes(wire.AppendBytes(dst, r.Group), r.Value)
}

// Cut reads what Append wrote.
func (r *Reading) Cut(src []byte) (rest []byte) {
	head, rest := wire.CutUint(src)
	r.Meter = int(head >> 2)
	r.Outcome = Outcome(head & 3)
	r.Group, rest = wire.CutBytes(rest)
	r.Value, rest = wire.CutBytes(rest)
	return rest
}

// EachReading yields the event's readings.
func (e *Event) EachReading(yield func(Reading) bool) {
	for rest := e.Readings; len(rest) > 0; {
		var reading Reading
		rest = reading.Cut(rest)
		if !yield(reading) {
			return
		}
	}
}

// AddDetail adds a meter's detail to the event.
func (e *Event) AddDetail(meter int, detail []byte) {
	e.Details = wire.AppendBytes(wire.AppendUint(e.Details, uint64(meter)), detail)
}

// DetailOf returns what AddDetail added for a meter, or nil.
func (e *Event) DetailOf(meter int) (detail []byte) {
	for rest := e.Details; len(rest) > 0; {
		var index uint64
		index, rest = wire.CutUint(rest)
		detail, rest = wire.CutBytes(rest)
		if int(index) == meter {
			return detail
		}
	}
	return nil
}

// Origin is where a record stands and what it says, kept for the list of rejects.
type Origin struct{ Source, Position, Raw string }

// Append packs o.
func (o Origin) Append(dst []byte) []byte {
	return append(wire.AppendBytes(wire.AppendBytes(dst, o.Source), o.Position), o.Raw...)
}

// UnpackOrigin reads what Origin.Append wrote.
func UnpackOrigin(src []byte) Origin {
	source, rest := wire.CutBytes(src)
	position, raw := wire.CutBytes(rest)
	return Origin{Source: string(source), Position: string(position), Raw: string(raw)}
}
