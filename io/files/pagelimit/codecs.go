package pagelimit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
})

var errLonger = errors.New("it holds more")

// unpack decompresses a page into no more than its declared size, which the Parquet library's codecs
// would outgrow.
func (b *buffers) unpack(codec format.CompressionCodec, packed []byte, size int) (plain []byte, err error) {
	if codec == format.Uncompressed || len(packed) == 0 {
		return packed, nil
	}
	b.unpacked = resized(b.unpacked, size+1)
	if plain, err = inflate(codec, packed, b.unpacked[:size+1:size+1]); err == nil && len(plain) > size {
		err = errLonger
	}
	if err != nil {
		return nil, fmt.Errorf("a page in %s does not unpack within the limit of %d bytes that its header states: %w",
			codec, size, err)
	}
	return plain, nil
}

// inflate fills at most dst.
func inflate(codec format.CompressionCodec, packed, dst []byte) ([]byte, error) {
	switch codec {
	case format.Snappy:
		if size, _ := snappy.DecodedLen(packed); size > len(dst) { // Decode reports the error
			return nil, errLonger
		}
		return snappy.Decode(dst, packed)
	case format.Lz4Raw:
		size, err := lz4.UncompressBlock(packed, dst)
		return dst[:size], err
	case format.Zstd:
		decoder, err := zstdDecoder()
		if err != nil {
			return nil, err
		}
		return decoder.DecodeAll(packed, dst[:0])
	case format.Gzip:
		stream, err := gzip.NewReader(bytes.NewReader(packed))
		if err != nil {
			return nil, err
		}
		return fill(dst, stream)
	case format.Brotli:
		return fill(dst, brotli.NewReader(bytes.NewReader(packed)))
	default:
		return nil, errors.New("that compression is not supported; use Snappy or zstd")
	}
}

// fill leaves a stream that ends too soon for the Parquet library to find.
func fill(dst []byte, stream io.Reader) ([]byte, error) {
	size, err := io.ReadFull(stream, dst)
	if err == io.EOF || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return dst[:size], err
}
