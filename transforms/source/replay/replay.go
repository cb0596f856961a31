// Package replay is the source of a stream over files: it plays their events in order of arrival.
package replay

import (
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"tallyline/io/files"
	"tallyline/schemas/job"
	"tallyline/transforms/decode"
)

func init() {
	beam.RegisterType(reflect.TypeFor[Plan]())
	register.Function3x0(planFn)
}

// Files returns an unbounded PCollection<KV<int, parcel.Batch>> with a batch of events for each
// identity shard and tick, which ends with the files, and a PCollection<tables.Batch> of rejects.
// The events wait in the folder scratch on any runner, since one element holds the plan of them all.
func Files(s beam.Scope, j job.Job, inputs []files.File, scratch string) (events, rejects beam.PCollection) {
	s = s.Scope("Replay")
	blocks, rejects := beam.ParDo2(s, &sortFn{Job: j, Scratch: scratch}, decode.Tasks(s, j, inputs))
	// A GroupByKey would stamp the plan with the end of time, and let the watermark run there.
	plan := beam.ParDo(s, planFn, beam.Impulse(s), beam.SideInput{Input: blocks})
	return beam.ParDo(s, &playFn{Job: j}, plan), rejects
}

// Plan is all events, and how they are cut into ticks.
type Plan struct {
	Blocks []SortedBlock
	// Starts holds each tick's earliest arrival, in rising whole milliseconds, and then the end of time.
	Starts []int64
}

const (
	tickBytes = 16 << 20
	// Even a small replay sees its watermark move, its windows refresh and its state expire.
	fewestTicks = 12
)

// planFn cuts the arrivals of all blocks into ticks with about equal numbers of pages.
func planFn(_ []byte, next func(*SortedBlock) bool, emit func(Plan)) {
	var plan Plan
	var firsts []int64
	var size int64
	for block := (SortedBlock{}); next(&block); block = (SortedBlock{}) {
		plan.Blocks = append(plan.Blocks, block)
		firsts = append(firsts, block.Firsts...)
		size += block.Pages.Size()
	}
	if len(firsts) == 0 {
		return
	}
	slices.Sort(firsts)
	// A tick may read a page too many of each block, so it takes several times that many.
	fewestPages := max(4*(len(plan.Blocks)-1), 1)
	ticks := max(fewestTicks, int(size/tickBytes))
	pagesPerTick := max(len(firsts)/ticks, fewestPages)
	for pages := range slices.Chunk(firsts, pagesPerTick) {
		plan.Starts = append(plan.Starts, pages[0]-pages[0]%int64(time.Millisecond))
	}
	plan.Starts = append(slices.Compact(plan.Starts), math.MaxInt64)
	emit(plan)
}
