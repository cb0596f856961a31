package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"tallyline/io/parcel"
	"tallyline/schemas/event"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/transforms/decode"
)

// Pile is some events in order of arrival. Each bucket of its parcel is a page.
type Pile struct {
	Pages  parcel.Parcel
	Firsts []int64 // the first arrival on each page
	Last   int64
}

const (
	pileBytes    = 8 << 20
	pagesPerPile = 256
)

type sortFn struct {
	Job     job.Job
	Scratch string
}

func (fn *sortFn) ProcessElement(ctx context.Context, task decode.Task, piles func(Pile), rejects func(tables.Batch)) error {
	store := parcel.NewStore(fn.Scratch)
	err := parcel.Relay(func(relay func(func())) error {
		newPacker := func() decode.Packer {
			return &sorter{store: store, send: func(pile Pile) { relay(func() { piles(pile) }) }}
		}
		return task.Read(ctx, &fn.Job, newPacker, func(rows tables.Batch) { relay(func() { rejects(rows) }) })
	})
	return job.Mark(errors.Join(err, store.Close()))
}

// sorter packs events into piles.
type sorter struct {
	store *parcel.Store
	send  func(Pile)

	events, sorted event.Packed
	order          []place
}

type place struct {
	arrival int64
	offset  int
}

func (s *sorter) Add(packed event.Packed) error {
	s.order = append(s.order, place{packed.Arrival(), len(s.events)})
	s.events = append(s.events, packed...)
	if len(s.events) >= pileBytes {
		return s.Flush()
	}
	return nil
}

func (s *sorter) Flush() (err error) {
	if len(s.order) == 0 {
		return nil
	}
	slices.SortFunc(s.order, func(a, b place) int { return cmp.Compare(a.arrival, b.arrival) })
	pile := Pile{Last: s.order[len(s.order)-1].arrival}
	var pages [][]byte
	s.sorted = slices.Grow(s.sorted[:0], len(s.events))
	for page := range slices.Chunk(s.order, len(s.order)/pagesPerPile+1) {
		start := len(s.sorted)
		for _, p := range page {
			s.sorted = append(s.sorted, s.events[p.offset:][:s.events[p.offset:].Size()]...)
		}
		pages = append(pages, s.sorted[start:])
		pile.Firsts = append(pile.Firsts, page[0].arrival)
	}
	s.events, s.order = s.events[:0], s.order[:0]
	if pile.Pages, err = s.store.Pack(pages); err == nil {
		s.send(pile)
	}
	return err
}
