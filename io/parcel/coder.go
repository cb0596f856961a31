package parcel

import (
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/schemas/wire"
)

// Beam's own coder for structs writes field by field, and in state each write is a call to the runner.
func init() { beam.RegisterCoder(reflect.TypeFor[Batch](), encodeBatch, decodeBatch) }

func encodeBatch(b Batch) []byte {
	dst := wire.AppendUint(nil, uint64(b.Sequence))
	dst = wire.AppendUint(dst, uint64(b.Watermark))
	for i := range b.Parcels {
		p := &b.Parcels[i]
		dst = wire.AppendUint(dst, uint64(len(p.Ends)))
		for bucket, end := range p.Ends {
			dst = wire.AppendUint(dst, uint64(end-p.start(bucket)))
		}
		dst = wire.AppendUint(dst, uint64(p.Window))
		dst = wire.AppendUint(dst, uint64(p.Offset))
		dst = wire.AppendBytes(dst, p.File)
		dst = wire.AppendBytes(dst, p.Inline)
	}
	return dst
}

func decodeBatch(src []byte) Batch {
	number := func() int64 {
		var n uint64
		n, src = wire.CutUint(src)
		return int64(n)
	}
	b := Batch{Sequence: number(), Watermark: number()}
	for len(src) > 0 {
		p := Parcel{Ends: make([]int64, number())}
		for bucket := range p.Ends {
			p.Ends[bucket] = p.start(bucket) + number()
		}
		p.Window = number()
		p.Offset = number()
		var file []byte
		file, src = wire.CutBytes(src)
		p.File = string(file)
		p.Inline, src = wire.CutBytes(src)
		b.Parcels = append(b.Parcels, p)
	}
	return b
}
