package run

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tallyline/io/warehouse"
)

type stagingOnly struct{ warehouse.Writer }

func (stagingOnly) Staging() string { return "" }

func TestSharedFilesOfOneNameKeepApart(t *testing.T) {
	r := &Run{Setup: Setup{Shared: t.TempDir()}, Writer: stagingOnly{}}
	for _, content := range []string{"first", "second"} {
		path := filepath.Join(t.TempDir(), "data_0.parquet")
		if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
		shared, err := r.Share([]string{path})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(shared[0]); string(got) != content || !strings.HasPrefix(shared[0], r.Shared) {
			t.Errorf("%s holds %q, not %q: %v", shared[0], got, content, err)
		}
	}
}
