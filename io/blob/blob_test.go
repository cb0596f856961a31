package blob

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"cloud.google.com/go/storage"
)

func TestAFileAppearsWholeAndOnlyOnce(t *testing.T) {
	path := Join(t.TempDir(), "new", "file")
	store := At(path)
	broken := errors.New("broken")
	err := store.Create(path, func(w io.Writer) error { return errors.Join(Bytes([]byte("half"))(w), broken) })
	if left, _ := Names(Dir(path), ""); !errors.Is(err, broken) || len(left) > 0 {
		t.Errorf("a failed write gave %v, and left %v", err, left)
	}
	first := store.Create(path, Bytes([]byte("first")))
	second := store.Create(path, Bytes([]byte("second")))
	if content, _ := ReadFile(path); first != nil || !errors.Is(second, fs.ErrExist) || string(content) != "first" {
		t.Errorf("two writes gave %v and %v, and left %q", first, second, content)
	}
}

func TestCloudStorageErrorsMeanWhatTheyDoOnDisk(t *testing.T) {
	statuses := map[string]int{
		"absent": http.StatusNotFound,
		"closed": http.StatusForbidden,
		"taken":  http.StatusPreconditionFailed,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, path, _ := strings.Cut(r.URL.Path, "/b/")
		bucket, _, _ := strings.Cut(path, "/")
		w.WriteHeader(statuses[bucket])
	}))
	defer server.Close()
	t.Setenv("STORAGE_EMULATOR_HOST", server.URL)

	store := At("gs://")
	_, absent := store.Open("gs://absent/file")
	_, closed := store.Open("gs://closed/file")
	_, noBucket := store.List("gs://absent/folder")
	for name, c := range map[string]struct{ got, want error }{
		"open a missing file":   {absent, fs.ErrNotExist},
		"remove a missing file": {store.Remove("gs://absent/file"), nil},
		"open a refused file":   {closed, fs.ErrPermission},
		"remove a refused file": {store.Remove("gs://closed/file"), fs.ErrPermission},
		"list a missing bucket": {noBucket, storage.ErrBucketNotExist},
		"create a file again":   {store.Create("gs://taken/file", Bytes()), fs.ErrExist},
	} {
		looksMissing := errors.Is(c.got, fs.ErrNotExist) || strings.Contains(fmt.Sprint(c.got), "NotFound")
		if !errors.Is(c.got, c.want) || looksMissing != (c.want == fs.ErrNotExist) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}
