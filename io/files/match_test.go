package files

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAFileIsMatchedOnceByAllItsNames(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{
		"in/a.csv", "in/sub/b.csv", "in/README.md", "in/house/" + IgnoreMarker, "in/house/rows.parquet", "out/c.csv",
	} {
		check(os.MkdirAll(filepath.Dir(path), 0o777))
		check(os.WriteFile(path, []byte("xy"), 0o666))
	}
	for link, target := range map[string]string{
		"in/b-link.csv": "sub/b.csv", "in/loop": ".", "in/more": "../out", "alias": "in",
	} {
		check(os.Symlink(target, link))
	}
	got, err := Match([]string{"in", "alias", "out/*", "in/house/../a.csv", "in/**/*.parquet"})
	if err == nil {
		t.Errorf("a glob reaches into an ignored folder: %v", got)
	}
	got, err = Match([]string{"in", "alias", "out/*", "in/house/../a.csv"})
	want := []File{{Path: "in/a.csv", Size: 2}, {Path: "in/b-link.csv", Size: 2}, {Path: "in/more/c.csv", Size: 2}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
