package pagelimit

import (
	"encoding/binary"
	"errors"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

const plainDictionary = format.PlainDictionary //nolint:staticcheck // writers still use it

// decodedBytes returns the memory for a page's values. Runs and deltas let a few bytes stand for any
// number of them, whatever the header declares.
func decodedBytes(p *page, kind parquet.Type) (int64, error) {
	const indexBytes = 4 // of an offset, a length, or a place in a dictionary
	count := p.declared
	width := max(int64(kind.EstimateSize(1)), indexBytes)
	text := int64(0)
	if kind.Kind() == parquet.ByteArray {
		width, text = indexBytes, int64(len(p.values))
	}
	switch p.encoding {
	case format.RLEDictionary, plainDictionary:
		width, text = indexBytes, 0
		if len(p.values) > 0 {
			count = max(count, countRuns(p.values[1:], int(p.values[0])))
		}
	case format.RLE: // of booleans, behind a length
		if kind.Kind() != parquet.Boolean {
			return 0, errors.New("a page has runs of values other than booleans")
		}
		count = max(count, countRuns(p.values[min(4, len(p.values)):], 1))
	case format.DeltaBinaryPacked:
		count = max(count, countDeltas(p.values))
	case format.DeltaLengthByteArray:
		lengths, err := lengthBytes(p.values)
		return count*width + lengths, err
	case format.DeltaByteArray:
		prefixes, err := lengthBytes(p.values)
		if err != nil {
			return 0, err
		}
		suffixes, err := lengthBytes(afterDeltas(p.values))
		return count*width + prefixes + suffixes, err
	}
	return count*width + text, nil
}

// number reads a varint. One past the limit is as good as any larger, and cannot overflow a product.
func number(data []byte) (n int64, rest []byte) {
	u, size := binary.Uvarint(data)
	if size <= 0 {
		return 0, nil
	}
	return int64(min(u, 4*MaxBytes)), data[size:]
}

func after(data []byte, size int64) []byte { return data[min(size, int64(len(data))):] }

// countRuns counts the values in Parquet's hybrid of runs and packed bits.
func countRuns(data []byte, bitWidth int) (count int64) {
	for len(data) > 0 {
		var head int64
		head, data = number(data)
		if n := head >> 1; head&1 == 1 {
			count = count + 8*n
			data = after(data, n*int64(bitWidth))
		} else if n > 0 {
			count = count + n
			data = after(data, int64(bitWidth+7)/8)
		}
	}
	return count
}

func deltaHeader(data []byte) (blockSize, miniBlocks, count int64, rest []byte) {
	blockSize, data = number(data)
	miniBlocks, data = number(data)
	count, data = number(data)
	_, rest = number(data) // the first value
	return blockSize, miniBlocks, count, rest
}

func countDeltas(data []byte) int64 {
	_, _, count, _ := deltaHeader(data)
	return count
}

// afterDeltas returns what follows a sequence of deltas that has been decoded without an error.
func afterDeltas(data []byte) []byte {
	blockSize, miniBlocks, count, data := deltaHeader(data)
	for left := count - 1; left > 0 && len(data) > 0; {
		_, data = number(data) // the least delta
		bitWidths := data[:min(miniBlocks, int64(len(data)))]
		data = after(data, miniBlocks)
		for i := 0; i < len(bitWidths) && left > 0; i++ {
			data = after(data, blockSize/miniBlocks*int64(bitWidths[i])/8)
			left = left - blockSize/miniBlocks
		}
	}
	return data
}

// lengthBytes returns the memory for a sequence of lengths, and for the strings that have them.
func lengthBytes(deltas []byte) (int64, error) {
	total := 2 * 4 * countDeltas(deltas) // each becomes an offset too
	if total > MaxBytes {
		return 0, errTooLarge
	}
	lengths, err := parquet.DeltaBinaryPacked.DecodeInt32(nil, deltas)
	for _, length := range lengths {
		total += int64(uint32(length))
	}
	return total, err
}
