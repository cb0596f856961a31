package parcel

import (
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Prism gives all of a step's input to one bundle, and so to one core. Steps therefore spread the
// buckets of each element over the cores themselves.

// worthSharing is the size under which starting goroutines costs more than it saves.
const worthSharing = 128 << 10

// Stretch is the buckets from First up to, but without, End.
type Stretch struct {
	First, End int
	Size       int64
}

// Stretches cuts the buckets of some parcels into runs that are worth sharing, so that a small
// batch is read in one go and a large one bucket by bucket.
func Stretches(parcels []Parcel) []Stretch {
	if len(parcels) == 0 {
		return nil
	}
	var stretches []Stretch
	first := 0
	size := int64(0)
	buckets := len(parcels[0].Ends)
	for bucket := range buckets {
		for i := range parcels {
			size += parcels[i].Ends[bucket] - parcels[i].start(bucket)
		}
		if size >= worthSharing || bucket == buckets-1 {
			stretches = append(stretches, Stretch{First: first, End: bucket + 1, Size: size})
			first, size = bucket+1, 0
		}
	}
	return stretches
}

// Apart is padding for the end of a struct that a worker uses for each event. It keeps two cores
// from sharing a cache line, which would slow both.
type Apart [128]byte

// Workers returns how many goroutines Share uses at most.
func Workers() int { return runtime.GOMAXPROCS(0) }

// Share calls do once for each task, from up to Workers goroutines, each with its own number.
// It stops at the first error.
func Share[T any](tasks []T, do func(worker int, task T) error) error {
	if len(tasks) == 1 {
		return do(0, tasks[0])
	}
	var next atomic.Int64
	var group errgroup.Group
	for worker := range min(Workers(), len(tasks)) {
		group.Go(func() error {
			for {
				i := next.Add(1) - 1
				if i >= int64(len(tasks)) {
					return nil
				}
				if err := do(worker, tasks[i]); err != nil {
					next.Store(int64(len(tasks)))
					return err
				}
			}
		})
	}
	return group.Wait()
}

// Numbers returns the numbers from zero up to, but without, n.
func Numbers(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// Relay runs work in the background, and makes the calls that work passes to relay on its own
// goroutine. Beam's emitters may only be called from the goroutine that was given them.
func Relay(work func(relay func(emit func())) error) (err error) {
	calls := make(chan func(), Workers())
	go func() {
		defer close(calls)
		err = work(func(emit func()) { calls <- emit })
	}()
	defer func() {
		for range calls { // an emitter panics when a later step fails
			continue
		}
	}()
	for emit := range calls {
		emit()
	}
	return err
}
