package index

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/transforms/decode"
)

// build reads a file, and returns its entry in memory.
func build(c *config.Config, now time.Time, file files.File) (*Entry, error) {
	decoder := decode.NewDecoder(c, now)
	reader, err := files.Open(file.Path, decoder.Hints())
	if err != nil {
		return nil, err
	}
	defer reader.Close()

	b := builder{entry: &Entry{Size: file.Size}, days: c.Calendar(), groups: map[groupKey]*[]uint64{}}
	var ordinals decode.Ordinals
	err = reader.Each(func(chunk *files.Chunk) error {
		return decoder.Each(chunk, &ordinals, func(_ *files.Record, fault *decode.Fault) error {
			b.entry.Records++
			if fault == nil {
				b.add(&decoder.Event)
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	b.entry.Digest = reader.Digest()
	return b.finish(), nil
}

type groupKey struct {
	day         calendar.Day
	corrections bool
}

type builder struct {
	entry  *Entry
	days   calendar.Calendar
	groups map[groupKey]*[]uint64
}

func (b *builder) add(e *event.Event) {
	key := groupKey{corrections: e.Kind != event.Original}
	if e.Dated() {
		key.day = b.days.Day(e.Occurred)
	}
	if e.Kind == event.Original {
		arrivals := &b.entry.Arrivals
		arrivals.From = min(cmp.Or(arrivals.From, e.Arrival), e.Arrival)
		arrivals.To = max(arrivals.To, e.Arrival+1)
		b.entry.Latest = max(b.entry.Latest, e.Occurred)
	}
	identities := b.groups[key]
	if identities == nil {
		identities = new([]uint64)
		b.groups[key] = identities
	}
	*identities = append(*identities, e.Fingerprint.Hi)
}

func (b *builder) finish() *Entry {
	e := b.entry
	byDay := func(a, b groupKey) int { return cmp.Compare(a.day, b.day) }
	for _, key := range slices.SortedFunc(maps.Keys(b.groups), byDay) {
		identities := *b.groups[key]
		slices.Sort(identities)
		e.packed = appendPacked(e.packed, identities)
		e.Groups = append(e.Groups, &Group{Day: key.day, Corrections: key.corrections, Count: int64(len(identities))})
	}
	e.layOut()
	return e
}
