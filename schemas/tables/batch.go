package tables

import "sync"

// Batch holds rows on their way from a pipeline's steps to the warehouse.
type Batch struct {
	Usage      []Usage
	Members    []Member
	Expected   []Expected
	Rejects    []Reject
	Late       []Late
	Divergence []Divergence
	Findings   []Finding
	Top        []Top
	Detail     []Detail
	Identities []Identities
}

// BatchRows is the number of rows at which a step sends its batch on. Beam encodes some hundred
// elements of each bundle only to learn their size, so small ones are cheaper.
const BatchRows = 512

// Len returns the number of rows in the batch.
func (b *Batch) Len() int {
	return len(b.Usage) + len(b.Members) + len(b.Expected) + len(b.Rejects) + len(b.Late) +
		len(b.Divergence) + len(b.Findings) + len(b.Top) + len(b.Detail) + len(b.Identities)
}

// Batcher gathers rows, and sends them on in batches.
type Batcher struct {
	Batch
	Send func(Batch)
}

// Added sends the batch if it is full.
func (b *Batcher) Added() {
	if b.Len() >= BatchRows {
		b.Flush()
	}
}

// Flush sends the batch unless it is empty.
func (b *Batcher) Flush() {
	if b.Len() > 0 {
		b.Send(b.Batch)
		b.Batch = Batch{}
	}
}

// Rows of usage are most of what a run allocates, so the slices of full batches are used again.
var usageSlices = sync.Pool{New: func() any { return new([BatchRows]Usage) }}

// NewUsage returns an empty slice for a full batch.
func NewUsage() []Usage { return usageSlices.Get().(*[BatchRows]Usage)[:0] }

// Recycle takes rows that nobody reads any more.
func Recycle[R any](rows []R) {
	if usage, ok := any(rows).([]Usage); ok && cap(usage) == BatchRows {
		usageSlices.Put((*[BatchRows]Usage)(usage[:BatchRows]))
	}
}
