package decode

import (
	"bytes"
	"slices"
)

// A producer writes nearly all its records with the same keys in the same order. Once the parser has
// read one, the next need only be compared with it: the text between its values must be the same.

// shape is a parsed record without its values.
type shape struct {
	holes []hole
	tail  string
}

// hole is where a scalar stands.
type hole struct {
	before string // the text since the previous hole
	node   *node
	depth  int
}

const (
	mostShapes     = 6
	mostShapeBytes = 16 << 10
	// learnEvery bounds the cost of records that are all different.
	learnEvery = 64
)

// shapes holds those of recent records, the most used first.
type shapes struct {
	known  []*shape
	misses int
	spans  []span // of the values of the last record that matched

	learning bool
	seen     []hole // while learning, the scalars of the record
}

type span struct{ start, end int32 }

// find returns the shape of a record, or nil if the parser has to read it.
func (ss *shapes) find(text []byte) *shape {
	if bytes.IndexByte(text, '\\') >= 0 {
		return nil
	}
	for i, s := range ss.known {
		ss.spans = slices.Grow(ss.spans[:0], len(s.holes))[:len(s.holes)]
		if s.match(text, ss.spans) {
			if i > 0 {
				ss.known[i-1], ss.known[i] = s, ss.known[i-1]
			}
			return s
		}
	}
	ss.learning = (ss.misses < mostShapes || ss.misses%learnEvery == 0) && len(text) <= mostShapeBytes
	ss.seen = ss.seen[:0]
	ss.misses++
	return nil
}

// match reports whether a record has the shape, and notes where its values are.
func (s *shape) match(text []byte, values []span) bool {
	at := 0
	for i := range s.holes {
		before := s.holes[i].before
		start := at + len(before)
		if start >= len(text) || string(text[at:start]) != before {
			return false
		}
		if text[start] == '"' {
			start++
			size := bytes.IndexByte(text[start:], '"')
			at = start + size + 1
			if size < 0 {
				return false
			}
			values[i] = span{int32(start), int32(start + size)}
			continue
		}
		size := bareSize(text[start:])
		if size == 0 {
			return false
		}
		at = start + size
		values[i] = span{int32(start), int32(at)}
	}
	return string(text[at:]) == s.tail
}

// bareSize returns the length of the number, true, false or null that text begins with, or zero.
func bareSize(text []byte) (size int) {
	if text[0]-'0' <= 9 || text[0] == '-' && len(text) > 1 && text[1]-'0' <= 9 {
		for size = 1; size < len(text); size++ {
			if c := text[size]; c-'0' > 9 && c != '.' && c|0x20 != 'e' && c != '-' && c != '+' {
				break
			}
		}
		return size
	}
	for _, word := range [...]string{"null", "true", "false"} {
		if len(text) >= len(word) && string(text[:len(word)]) == word {
			return len(word)
		}
	}
	return 0
}

// learn cuts a record that the parser has just read around its scalars.
func (ss *shapes) learn(text []byte) {
	s := &shape{holes: slices.Clone(ss.seen)}
	last := 0
	var filled int
	for at := 0; at < len(text); {
		var size int
		switch {
		case text[at] == '"':
			size = bytes.IndexByte(text[at+1:], '"') + 2
			if bytes.HasPrefix(bytes.TrimSpace(text[at+size:]), []byte(":")) { // a key
				at += size
				continue
			}
		case bytes.IndexByte([]byte("{}[],: \t\r\n"), text[at]) >= 0:
			at++
			continue
		default:
			size = bareSize(text[at:])
		}
		if size == 0 || filled == len(s.holes) {
			return
		}
		s.holes[filled].before = string(text[last:at])
		filled++
		at += size
		last = at
	}
	s.tail = string(text[last:])
	if filled == len(s.holes) {
		ss.known = append(ss.known[:min(len(ss.known), mostShapes-1)], s)
	}
}
