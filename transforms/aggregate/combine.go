package aggregate

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"tallyline/io/parcel"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/schemas/keyed"
	"tallyline/schemas/measure"
	"tallyline/schemas/wire"
)

const (
	// seriesBuckets is the number of buckets in a parcel of partials.
	seriesBuckets = 32
	// combinedSeries bounds a combiner's table. Busy series stay cheap at any size, and rare ones
	// gain nothing from waiting for their second event. This many fit a core's cache.
	combinedSeries = 1 << 14
)

// Combiner is the first stage. It runs where events are deduplicated, and turns them into partial
// results, so that a series with half of all traffic sends no more than any other. It is not safe
// for concurrent use.
type Combiner struct {
	aggregations []*measure.Aggregation
	ranked       []int // each meter's rankedPart
	partials     keyed.Table[measure.State]
	key          []byte
	packed       []byte
	spool        spool
	_            parcel.Apart
}

// NewCombiner returns a combiner that spreads series over the given number of shards.
func NewCombiner(c *config.Config, shards int, store *parcel.Store) *Combiner {
	aggregations := aggregationsOf(c)
	combiner := &Combiner{
		aggregations: aggregations,
		key:          make([]byte, 0, 256),
		packed:       make([]byte, 0, 256),
		spool: spool{
			aggregations: aggregations,
			store:        store,
			router:       parcel.NewRouter(shards, seriesBuckets),
			maxBytes:     spoolBytes / parcel.Workers(),
			windows:      map[int64]*spooled{},
		},
	}
	for i := range c.Meters {
		combiner.ranked = append(combiner.ranked, rankedPart(&c.Meters[i]))
	}
	return combiner
}

// The key of a partial is its window, its class, the length of its member, and then the member
// and the series.
const keyHead = 8 + 1

// Add takes one measured reading of an event.
func (c *Combiner) Add(window int64, class Class, e *event.Event, reading *event.Reading) {
	a := c.aggregations[reading.Meter]
	key := append(binary.LittleEndian.AppendUint64(c.key[:0], uint64(window)), byte(class))
	if a.Distinct() {
		key = wire.AppendBytes(key, reading.Value)
	} else {
		key = append(key, 0)
	}
	c.key = appendSeries(key, e, reading)
	index, _ := c.partials.Find(c.key)
	a.Fold(c.partials.Value(index), reading.Value, e.Occurred)
	if c.partials.Len() >= combinedSeries {
		c.flush()
	}
}

func (c *Combiner) flush() {
	for i := range c.partials.Len() {
		key := c.partials.Key(i)
		p := partial{class: Class(key[keyHead-1]), State: *c.partials.Value(i)}
		p.member, p.series = wire.CutBytes(key[keyHead:])
		meter := meterOf(p.series)
		c.packed = p.append(c.packed[:0], c.aggregations[meter])
		if c.ranked[meter] >= 0 {
			c.key = appendKeySeries(c.key[:0], p.series, len(c.ranked), c.ranked[meter])
			p.series = c.key
			c.packed = p.append(c.packed, c.aggregations[meter])
		}
		c.spool.add(int64(binary.LittleEndian.Uint64(key)), c.packed)
	}
	c.partials.Reset()
}

// Drain empties some combiners. A stride is the length of one of Beam's windows. Drain calls send once
// for each stride and shard that has partials, oldest stride first.
func Drain(
	combiners []*Combiner, stride time.Duration, send func(end time.Time, shard int, parcels []parcel.Parcel),
) error {
	err := parcel.Share(combiners, func(_ int, c *Combiner) error {
		c.flush()
		return c.spool.packAll()
	})
	var all []addressed
	for _, c := range combiners {
		all = append(all, c.spool.packed...)
		c.spool.packed = nil
	}
	if err != nil {
		return err
	}
	endOf := func(a addressed) int64 {
		return a.parcel.Window - a.parcel.Window%int64(stride) + int64(stride)
	}
	slices.SortFunc(all, func(a, b addressed) int {
		return cmp.Or(cmp.Compare(endOf(a), endOf(b)), cmp.Compare(a.shard, b.shard))
	})
	var parcels []parcel.Parcel
	for i, a := range all {
		parcels = append(parcels, a.parcel)
		if i == len(all)-1 || endOf(all[i+1]) != endOf(a) || all[i+1].shard != a.shard {
			send(time.Unix(0, endOf(a)), a.shard, parcels)
			parcels = nil
		}
	}
	return nil
}
