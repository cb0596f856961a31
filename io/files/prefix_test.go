package files

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAFileIsKnownAtEachLengthThatItHad(t *testing.T) {
	const content = "{\"a\":1}\r\n{\"a\":2}\n{\"a\":3}"
	wholeAt := []int{7, 16} // the lengths at which each of the first two records is whole
	write := func(text string) string {
		path := filepath.Join(t.TempDir(), "events.jsonl")
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		return path
	}
	grown := write(content)
	edited := write("[" + content[1:])
	for size := 1; size < len(content); size++ {
		_, digest, err := Identify(write(content[:size]), Hints{})
		if err != nil {
			t.Fatal(err)
		}
		want := []Prefix{{Digest: digest, Size: int64(size)}}
		atBreak := content[size-1] == '\n' || content[size] == '\r' || content[size] == '\n'
		for _, c := range []struct {
			name, path string
			size       int64
			midLine    bool
			want       []Prefix
		}{
			{"by its size", grown, int64(size), false, want},
			{"without a size", grown, 0, !atBreak, want},
			{"edited, by its size", edited, int64(size), false, nil},
			{"edited, without a size", edited, 0, true, nil},
		} {
			found, err := FindPrefixes(c.path, []Prefix{{Digest: digest, Size: c.size}}, c.midLine)
			if diff := cmp.Diff(c.want, found); diff != "" || err != nil {
				t.Errorf("%d bytes, %s: %v\n%s", size, c.name, err, diff)
			}
		}

		var wantLast int64
		for _, end := range wholeAt {
			if size >= end {
				wantLast++
			}
		}
		last, err := LastRecordWithin(grown, Hints{}, int64(size))
		if last != wantLast || err != nil {
			t.Errorf("the last record within %d bytes is %d (%v), want %d", size, last, err, wantLast)
		}
	}
}
