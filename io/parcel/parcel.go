// Package parcel moves blocks between the steps of a pipeline. Bytes that cross a runner are the
// main cost of a job (Prism copies each some 25 times, and keeps all in memory), so a run with a
// scratch folder parks its blocks there and sends only their addresses.
package parcel

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"tallyline/io/blob"
)

// Parcel is a block of bytes in numbered buckets. Equal keys always share a bucket, so the
// receiver can work on buckets in parallel, each within a core's cache.
type Parcel struct {
	Ends   []int64 // of each bucket, from the start of the block
	Inline []byte  // the block, unless it is parked
	File   string
	Offset int64
	Window int64 // of a block of partial results, the start of theirs
}

// Batch is the element that the steps exchange.
type Batch struct {
	Parcels []Parcel
	// Sequence numbers the ticks of a stream.
	Sequence int64
	// Watermark is the arrival time before which the source had promised to have delivered
	// everything when it made this batch. It is zero in a bounded run.
	Watermark int64
}

// smallestParked is the size under which an address saves nothing.
const smallestParked = 512

// Store packs and reads parcels. It is safe for concurrent use.
type Store struct {
	dir string

	mutex   sync.Mutex
	output  *os.File
	written int64
	inputs  map[string]blob.File
}

// NewStore returns a store that parks blocks in dir, or carries them inline if dir is empty.
func NewStore(dir string) *Store { return &Store{dir: dir, inputs: map[string]blob.File{}} }

var blocks = sync.Pool{New: func() any { return new([]byte) }}

// Pack copies the buckets into a parcel.
func (s *Store) Pack(buckets [][]byte) (Parcel, error) {
	p := Parcel{Ends: make([]int64, len(buckets))}
	var size int64
	for i, bucket := range buckets {
		size += int64(len(bucket))
		p.Ends[i] = size
	}
	if s.dir == "" || size < smallestParked {
		p.Inline = slices.Concat(buckets...)
		return p, nil
	}
	if blob.IsRemote(s.dir) { // where a file cannot be read until it is whole
		p.File = blob.Join(s.dir, rand.Text()+".parcels")
		return p, blob.CreateUnique(p.File, blob.Bytes(buckets...))
	}
	output, offset, err := s.reserve(size)
	if err != nil {
		return p, fmt.Errorf("making a scratch file: %w", err)
	}
	p.File, p.Offset = output.Name(), offset
	// Small buckets are joined, which is cheaper than a system call for each.
	const writeBytes = 256 << 10
	block := blocks.Get().(*[]byte)
	defer blocks.Put(block)
	*block = (*block)[:0]
	for i, bucket := range buckets {
		*block = append(*block, bucket...)
		if len(*block) >= writeBytes || i == len(buckets)-1 {
			if _, err := output.WriteAt(*block, offset); err != nil {
				return p, fmt.Errorf("writing a scratch file: %w", err)
			}
			offset += int64(len(*block))
			*block = (*block)[:0]
		}
	}
	return p, nil
}

// reserve returns the place for a block in the store's scratch file.
func (s *Store) reserve(size int64) (output *os.File, offset int64, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.output == nil {
		if s.output, err = os.CreateTemp(s.dir, "*.parcels"); err != nil {
			return nil, 0, err
		}
	}
	s.written += size
	return s.output, s.written - size, nil
}

// Size returns the length of the block.
func (p *Parcel) Size() int64 { return p.start(len(p.Ends)) }

// Has reports whether a bucket has anything.
func (p *Parcel) Has(bucket int) bool { return p.Ends[bucket] > p.start(bucket) }

func (p *Parcel) start(bucket int) int64 {
	if bucket == 0 {
		return 0
	}
	return p.Ends[bucket-1]
}

// Read appends the buckets from first up to, but without, end of each parcel to dst.
func (s *Store) Read(dst []byte, parcels []Parcel, first, end int) ([]byte, error) {
	for i := range parcels {
		p := &parcels[i]
		from, to := p.start(first), p.start(end)
		if from == to {
			continue
		}
		if p.File == "" {
			dst = append(dst, p.Inline[from:to]...)
			continue
		}
		start, size := len(dst), int(to-from)
		dst = slices.Grow(dst, size)[:start+size]
		if err := s.readAt(p.File, dst[start:], p.Offset+from); err != nil {
			return dst, fmt.Errorf("reading a scratch file: %w", err)
		}
	}
	return dst, nil
}

func (s *Store) readAt(name string, dst []byte, offset int64) error {
	input, err := s.open(name)
	if err != nil {
		return err
	}
	_, err = input.ReadAt(dst, offset)
	return err
}

func (s *Store) open(name string) (blob.File, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.inputs[name] == nil {
		input, err := blob.At(name).Open(name)
		if err != nil {
			return nil, err
		}
		s.inputs[name] = input
	}
	return s.inputs[name], nil
}

// Close releases the store's files. The run that owns the folder deletes them.
func (s *Store) Close() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var errs []error
	if s.output != nil {
		errs = append(errs, s.output.Close())
	}
	for _, input := range s.inputs {
		errs = append(errs, input.Close())
	}
	s.output, s.written = nil, 0
	clear(s.inputs)
	return errors.Join(errs...)
}
