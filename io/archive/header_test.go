package archive_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"tallyline/io/archive"
	"tallyline/io/files"
)

func TestAChangedNameInAJournalFilesHeaderShows(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	a, err := archive.Create(t.TempDir())
	check(err)
	head, err := a.Head()
	check(err)
	at := time.Date(2026, 5, 4, 8, 0, 0, 0, time.UTC)
	_, err = a.Append(head, at.UnixNano(), []files.Message{{ID: "1", PublishTime: at, Data: []byte("{}")}})
	check(err)
	path := filepath.Join(a.Dir, "journal", "000000000001.avro")
	whole, err := os.ReadFile(path)
	check(err)
	for _, name := range []string{"publish_time", "timestamp-micros", "avro.codec", "tallyline.segments.crc"} {
		changed := bytes.Clone(whole)
		changed[bytes.Index(whole, []byte(name))+1] ^= 1
		check(os.WriteFile(path, changed, 0o666))
		_, faults, err := archive.Verify(a.Dir)
		check(err)
		if len(faults) == 0 {
			t.Errorf("a change of %s does not show", name)
		}
	}
}
