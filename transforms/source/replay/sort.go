package replay

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/parcel"
	"tallyline/schemas/event"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/transforms/decode"
)

func init() {
	beam.RegisterType(reflect.TypeFor[SortedBlock]())
	beam.RegisterType(reflect.TypeFor[*sortFn]())
}

// SortedBlock is some events in order of arrival. Each bucket of its parcel is a page.
type SortedBlock struct {
	Pages  parcel.Parcel
	Firsts []int64 // the first arrival on each page
	Last   int64
}

const (
	blockBytes    = 8 << 20
	pagesPerBlock = 256
)

// sortFn decodes files into sorted blocks, which it parks in Scratch.
type sortFn struct {
	Job     job.Job
	Scratch string
}

func (fn *sortFn) ProcessElement(
	ctx context.Context, task decode.Task, blocks func(SortedBlock), rejects func(tables.Batch),
) error {
	store := parcel.NewStore(fn.Scratch)
	err := parcel.Relay(func(relay func(func())) error {
		newPacker := func() decode.Packer {
			return &sorter{store: store, send: func(block SortedBlock) { relay(func() { blocks(block) }) }}
		}
		return task.Read(ctx, &fn.Job, newPacker, func(rows tables.Batch) { relay(func() { rejects(rows) }) })
	})
	return job.Mark(errors.Join(err, store.Close()))
}

// sorter packs events into blocks.
type sorter struct {
	store *parcel.Store
	send  func(SortedBlock)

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
	if len(s.events) >= blockBytes {
		return s.Flush()
	}
	return nil
}

func (s *sorter) Flush() (err error) {
	if len(s.order) == 0 {
		return nil
	}
	slices.SortFunc(s.order, func(a, b place) int { return cmp.Compare(a.arrival, b.arrival) })
	block := SortedBlock{Last: s.order[len(s.order)-1].arrival}
	var pages [][]byte
	s.sorted = slices.Grow(s.sorted[:0], len(s.events))
	for page := range slices.Chunk(s.order, len(s.order)/pagesPerBlock+1) {
		start := len(s.sorted)
		for _, p := range page {
			rest := s.events[p.offset:]
			s.sorted = append(s.sorted, rest[:rest.Size()]...)
		}
		pages = append(pages, s.sorted[start:])
		block.Firsts = append(block.Firsts, page[0].arrival)
	}
	s.events, s.order = s.events[:0], s.order[:0]
	if block.Pages, err = s.store.Pack(pages); err != nil {
		return err
	}
	s.send(block)
	return nil
}
