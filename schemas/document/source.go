package document

import (
	"strings"
	"unicode"

	"github.com/zeebo/xxh3"
)

// Source is a hash of the path of the file that a version was read from. Its upper half is that of
// the file's series: the files whose paths differ only in digits, such as dated exports.
type Source uint64

const (
	// Message is the source of a version that came in a message.
	Message Source = 0
	// UnknownSource is that of a version which was stored before sources were.
	UnknownSource Source = 1
)

// SourceOf takes a file's absolute path.
func SourceOf(path string) Source {
	series := strings.Join(strings.FieldsFunc(path, unicode.IsDigit), "")
	return Source(xxh3.HashString(series)<<32 | xxh3.HashString(path)>>32)
}

func (s Source) series() uint32 { return uint32(s >> 32) }

// File is one that a run reads.
type File struct {
	Path   string
	Source Source
	// Rank, in Unix microseconds, is that of its new rows that have no position.
	Rank int64
	// RankStated says that the user gave the rank, which then holds for all of its rows.
	RankStated bool
	// KnownPath and KnownContent say that an earlier run has read a file with that path or content.
	KnownPath, KnownContent bool
	// Untraced says that a release which stored no sources has read this content, perhaps under other
	// ids. Its leftovers cannot be found, but a document that is new shows that there may be some.
	Untraced bool
}
