package ledger

import (
	"cmp"
	"errors"

	"github.com/zeebo/xxh3"

	"tallyline/io/parcel"
	"tallyline/schemas/job"
	"tallyline/schemas/wire"
)

const buckets = 512

// hand is one goroutine's share of a bounded step.
type hand struct {
	*rows
	index int

	crew   *crew
	router *parcel.Router
	item   []byte
	data   []byte
	err    error
}

// crew runs one element of a bounded step on all cores.
type crew struct {
	job   *job.Job
	terms *Terms
	store *parcel.Store
	hands []*hand
	send  func(shard int, p parcel.Parcel)
}

// withCrew lets work use a crew, and then writes out what the hands hold, and saves their report.
func withCrew(j *job.Job, packed PackedTerms, name string, emit func(int, parcel.Batch), work func(*crew) error) error {
	terms, err := packed.unpack()
	if err != nil {
		return err
	}
	c := &crew{job: j, terms: terms, store: parcel.NewStore(j.Scratch)}
	for i := range parcel.Workers() {
		c.hands = append(c.hands, &hand{rows: newRows(j.RunID), index: i, crew: c, router: parcel.NewRouter(j.Shards, buckets)})
	}
	err = parcel.Relay(func(relay func(func())) error {
		c.send = func(shard int, p parcel.Parcel) {
			relay(func() { emit(shard, parcel.Batch{Parcels: []parcel.Parcel{p}}) })
		}
		if err := work(c); err != nil {
			return err
		}
		return parcel.Share(c.hands, func(_ int, h *hand) error {
			return cmp.Or(h.err, h.router.Flush(c.store, c.send), h.stage(j.Output, 1))
		})
	})
	if err = errors.Join(err, c.store.Close()); err != nil {
		return job.Mark(err)
	}
	report := NewReport()
	for _, h := range c.hands {
		report.merge(h.report)
	}
	return job.Mark(report.save(j, name))
}

// route sends a packed item to the bucket of its key.
func (h *hand) route(key, body []byte) {
	h.item = wire.AppendBytes(wire.AppendBytes(h.item[:0], key), body)
	if h.router.Add(xxh3.Hash(key), h.item); h.router.Full() {
		h.err = cmp.Or(h.err, h.router.Flush(h.crew.store, h.crew.send))
	}
}

// eachGroup visits each key of a batch with the bodies that were routed to it.
func (c *crew) eachGroup(batch parcel.Batch, visit func(h *hand, key string, bodies []string)) error {
	groupers := make([]grouper, len(c.hands))
	return parcel.Share(parcel.Stretches(batch.Parcels), func(worker int, stretch parcel.Stretch) (err error) {
		h := c.hands[worker]
		if h.data, err = c.store.Read(h.data[:0], batch.Parcels, stretch.First, stretch.End); err != nil {
			return err
		}
		groupers[worker].each(h.data, func(key string, bodies []string) { visit(h, key, bodies) })
		return cmp.Or(h.err, h.stage(c.job.Output, fileRows))
	})
}
