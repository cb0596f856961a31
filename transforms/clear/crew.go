package clear

import (
	"cmp"
	"errors"
	"os"

	"github.com/zeebo/xxh3"

	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/document"
	"tallyline/schemas/job"
	"tallyline/schemas/wire"
	"tallyline/transforms/clear/clearing"
)

const buckets = 2048

// hand is one goroutine's share of a step.
type hand struct {
	*rows
	crew     *crew
	judge    *judge
	versions versions
	desk     desk
	grouper  grouper

	router                *parcel.Router
	filer                 filer
	key, body, item, data []byte
	err                   error
}

// crew runs one element of a step on all cores.
type crew struct {
	job   *job.Job
	terms *Terms
	store *parcel.Store
	index *parcel.Store // of the layers
	hands []*hand
	send  func(shard int, p parcel.Parcel)
}

// withCrew lets work use a crew, and then writes out what the hands hold, and saves their report.
// Their rows are of a segment, which is zero in a bounded run.
func withCrew(j *job.Job, packed PackedTerms, name string, segment int64, emit func(int, parcel.Batch), work func(*crew) error) error {
	terms, err := packed.unpack()
	if err != nil {
		return err
	}
	c := &crew{job: j, terms: terms, store: parcel.NewStore(j.Scratch), index: parcel.NewStore(draftFolder(j))}
	for range parcel.Workers() {
		c.hands = append(c.hands, &hand{
			rows: newRows(j.RunID, segment), crew: c, judge: newJudge(terms), router: parcel.NewRouter(j.Shards, buckets),
			desk: desk{terms: terms, rules: map[calendar.Day]*clearing.Rule{}},
		})
	}
	err = parcel.Relay(func(relay func(func())) error {
		c.send = func(shard int, p parcel.Parcel) {
			relay(func() { emit(shard, parcel.Batch{Parcels: []parcel.Parcel{p}}) })
		}
		if err := work(c); err != nil {
			return err
		}
		return parcel.Share(c.hands, func(_ int, h *hand) error {
			h.fileLayer(1)
			h.stage(j.Output, 1)
			return cmp.Or(h.err, h.router.Flush(c.store, c.send))
		})
	})
	report := NewReport()
	for _, h := range c.hands {
		err = cmp.Or(err, h.finish())
		report.Merge(h.report)
	}
	if err = errors.Join(err, c.store.Close(), c.index.Close()); err != nil {
		return job.Mark(err)
	}
	return job.Mark(report.save(j, name))
}

// route sends a packed item to the bucket of its key.
func (h *hand) route(key, body []byte) {
	h.item = wire.AppendBytes(wire.AppendBytes(h.item[:0], key), body)
	h.router.Add(xxh3.Hash(key), h.item)
	if h.router.Full() {
		h.err = cmp.Or(h.err, h.router.Flush(h.crew.store, h.crew.send))
	}
}

func (h *hand) routeVersion(v *document.Version) {
	h.key, h.body = v.AppendKey(h.key[:0]), v.Append(h.body[:0])
	h.route(h.key, h.body)
}

// fileLayer writes the hand's part of the index, if that has at least a size.
func (h *hand) fileLayer(least int) {
	if h.filer.size < least || h.err != nil {
		return
	}
	if h.err = os.MkdirAll(draftFolder(h.crew.job), 0o777); h.err == nil {
		h.report.Layers, h.err = h.filer.flush(h.crew.index, h.report.Layers)
	}
}

// eachGroup visits each key of a batch with the bodies that were routed to it.
func (c *crew) eachGroup(batch parcel.Batch, visit func(h *hand, key string, bodies []string)) error {
	return parcel.Share(parcel.Stretches(batch.Parcels), func(worker int, stretch parcel.Stretch) (err error) {
		h := c.hands[worker]
		if h.data, err = c.store.Read(h.data[:0], batch.Parcels, stretch.First, stretch.End); err != nil {
			return err
		}
		h.grouper.each(h.data, func(key string, bodies []string) { visit(h, key, bodies) })
		h.fileLayer(4 << 20)
		h.stage(c.job.Output, fileRows)
		return h.err
	})
}
