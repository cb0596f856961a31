package files

import (
	"bufio"
	"cmp"
	"encoding/hex"
	"io"
	"slices"

	"github.com/zeebo/xxh3"
)

// Prefix is an earlier content with which a file begins, if it was only appended to.
type Prefix struct {
	Digest string
	Size   int64 // before compression; zero if it is not known
}

// contentHash digests what is written to it.
type contentHash struct {
	hasher *xxh3.Hasher
	size   int64
}

func newContentHash() *contentHash { return &contentHash{hasher: xxh3.New()} }

func (h *contentHash) Write(p []byte) (int, error) {
	h.size += int64(len(p))
	return h.hasher.Write(p)
}

func (h *contentHash) digest() string {
	sum := h.hasher.Sum128().Bytes()
	return hex.EncodeToString(sum[:])
}

// withContent hands over a file's content, decompressed.
func withContent(path string, use func(io.Reader) error) error {
	r, err := openFile(path, Hints{})
	if err != nil {
		return err
	}
	defer r.Close()
	content, _, err := r.decompress()
	if err == nil {
		err = use(content)
	}
	if err != nil {
		return r.explain(err)
	}
	return nil
}

// FindPrefixes returns those of the candidates with which a file begins, each with its size. One
// of unknown size is looked for at each line break and, with midLine, slowly at each other byte too.
func FindPrefixes(path string, candidates []Prefix, midLine bool) (found []Prefix, err error) {
	if len(candidates) == 0 {
		return nil, nil
	}
	err = withContent(path, func(content io.Reader) error {
		if slices.ContainsFunc(candidates, func(p Prefix) bool { return p.Size == 0 }) {
			found, err = scanPrefixes(content, candidates, midLine)
		} else {
			found, err = checkPrefixes(content, candidates)
		}
		return err
	})
	return found, err
}

// checkPrefixes reads no further than the longest candidate.
func checkPrefixes(content io.Reader, candidates []Prefix) (found []Prefix, err error) {
	hash := newContentHash()
	bySize := func(a, b Prefix) int { return cmp.Compare(a.Size, b.Size) }
	for _, candidate := range slices.SortedFunc(slices.Values(candidates), bySize) {
		_, err := io.CopyN(hash, content, candidate.Size-hash.size)
		if err == io.EOF {
			break
		}
		if err != nil {
			return nil, err
		}
		if hash.digest() == candidate.Digest {
			found = append(found, candidate)
		}
	}
	return found, nil
}

func scanPrefixes(content io.Reader, candidates []Prefix, midLine bool) (found []Prefix, err error) {
	wanted := map[string]bool{}
	ends := map[int64]bool{}
	for _, candidate := range candidates {
		wanted[candidate.Digest] = true
		ends[candidate.Size] = true
	}
	hash := newContentHash()
	lines := bufio.NewReader(content)
	for len(wanted) > 0 && err != io.EOF {
		var line []byte
		line, err = lines.ReadSlice('\n')
		if err != nil && err != io.EOF && err != bufio.ErrBufferFull {
			return nil, err
		}
		start, hashed := hash.size, 0
		for end := 1; end <= len(line); end++ {
			atBreak := end >= len(line)-2 // before or after CR and LF
			if !midLine && !atBreak && !ends[start+int64(end)] {
				continue
			}
			_, _ = hash.Write(line[hashed:end]) // a hash takes all
			hashed = end
			digest := hash.digest()
			if wanted[digest] {
				found = append(found, Prefix{Digest: digest, Size: hash.size})
				delete(wanted, digest)
			}
		}
	}
	return found, nil
}

// Number returns the record's line, row or other position, which rises through its file.
func (r *Record) Number() int64 { return r.number }

// LastRecordWithin returns the Number of the last record that lies wholly within the first bytes of
// a file's content. A line that was then half written does not, but one that lacked only its break does.
func LastRecordWithin(path string, hints Hints, size int64) (last int64, err error) {
	around := make([]byte, 2)
	err = withContent(path, func(content io.Reader) error {
		if _, err := io.CopyN(io.Discard, content, size-1); err != nil {
			return err
		}
		_, err := io.ReadFull(content, around)
		return err
	})
	if err != nil {
		return 0, err
	}
	hints.limit = size
	r, err := Open(path, hints)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	err = r.Each(func(chunk *Chunk) error {
		return chunk.Each(func(record *Record) error {
			last = record.number
			return nil
		})
	})
	_, inLines := r.source.(*lineChunker)
	if inLines && !slices.ContainsFunc(around, func(b byte) bool { return b == '\n' || b == '\r' }) {
		last--
	}
	return last, err
}
