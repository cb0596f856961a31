//go:build integration

package integration

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"cloud.google.com/go/storage"

	"tallyline/internal/testkit/model"
	"tallyline/io/blob"
)

func newBucketFolder() string { return "gs://test-bucket/" + strings.ToLower(rand.Text()) }

// upload copies the folder events into the bucket, and returns its path there.
func (s *site) upload() string {
	dir := filepath.Join(s.dir, "events")
	remote := blob.Join(newBucketFolder(), "events")
	files, err := blob.Walk(dir)
	s.check(err)
	for _, file := range files {
		s.check(blob.Copy(file.Path, blob.Join(remote, strings.TrimPrefix(file.Path, dir))))
	}
	return remote
}

func (s *site) put(path string, content []byte) { s.check(blob.At(path).Put(path, content)) }

func TestCloudStorageHoldsInputsAndTemporaryFiles(t *testing.T) {
	prismLane.join(t)
	s := newSite(t, model.Config, "STORAGE_EMULATOR_HOST")
	temp := newBucketFolder()
	s.runner = []string{"--temp_location", temp}
	s.expectBoundedRuns(s.scatter(3000), s.upload())
	if left, err := blob.Walk(temp); len(left) > 0 || err != nil {
		t.Errorf("the runs left %v: %v", left, err)
	}
}

// Cloud Storage would unpack such an object on its way, and then ignore ranges and misstate its size.
func TestAnObjectWithGzipContentEncodingGivesEveryLine(t *testing.T) {
	prismLane.join(t)
	s := newSite(t, model.Config, "STORAGE_EMULATOR_HOST")
	history := model.History(s.random, 5000, model.Mix{})
	path := newBucketFolder() + ".jsonl" // at the top of the bucket
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(model.Lines(history))
	s.check(errors.Join(err, packer.Close()))
	client, err := storage.NewClient(t.Context())
	s.check(err)
	defer client.Close()
	object := client.Bucket("test-bucket").Object(strings.TrimPrefix(path, "gs://test-bucket/")).NewWriter(t.Context())
	object.ContentEncoding = "gzip"
	object.ContentType = "application/x-ndjson"
	_, err = object.Write(packed.Bytes())
	s.check(errors.Join(err, object.Close()))
	s.expectRun("usage_final", model.Final(history), "backfill", "--input", path)
}

func TestPathsInCloudStorageMatchAsOnDisk(t *testing.T) {
	prismLane.join(t)
	s := newSite(t, model.Config, "STORAGE_EMULATOR_HOST")
	dir := newBucketFolder()
	history := model.History(s.random, 200, model.Mix{})
	s.put(dir+"/in/day=1/a b.jsonl", model.Lines(history[:100]))
	s.put(dir+"/in/day=2/c.jsonl", model.Lines(history[100:]))
	for _, other := range []string{
		"/in/_SUCCESS", "/in/README.md", "/in/.hidden/d.jsonl", "/in/own/.tallyline-ignore", "/in/own/e.jsonl",
		"/input.jsonl",
	} {
		s.put(dir+other, model.Lines(history))
	}
	for _, inputs := range [][]string{
		{dir + "/in"}, {dir + "/in/"}, {dir + "/in/**/*.jsonl"}, {dir + "/in/day=*", dir + "/in/day=2/c.jsonl"},
	} {
		s.warehouse = t.TempDir()
		s.expectRun("usage_final", model.Final(history), append([]string{"backfill", "--input"}, inputs...)...)
	}
	for path, want := range map[string]string{
		dir + "/in/*.csv": "matches no file", dir + "/i": "matches no file", "gs://no-bucket/in": "gs://no-bucket/in",
	} {
		s.fails(want, "backfill", "--input", path)
	}
}

// The archive relies on this to number its segments.
func TestAnObjectIsCreatedOnlyOnce(t *testing.T) {
	prismLane.join(t)
	s := newSite(t, model.Config, "STORAGE_EMULATOR_HOST")
	path := newBucketFolder() + "/segment"
	s.check(blob.At(path).Create(path, blob.Bytes([]byte("first"))))
	second := blob.At(path).Create(path, blob.Bytes([]byte("second")))
	if content, err := blob.ReadFile(path); !errors.Is(second, fs.ErrExist) || string(content) != "first" {
		t.Errorf("the second gave %v, and left %q (%v)", second, content, err)
	}
}

func TestAStreamKeepsItsArchiveInCloudStorage(t *testing.T) {
	t.Parallel()
	p := newProducer(newSite(t, liveConfig, "PUBSUB_EMULATOR_HOST", "STORAGE_EMULATOR_HOST"))
	archive := newBucketFolder()
	stream := p.stream("--archive", archive)
	stopProducing := p.start()
	p.await("SELECT COUNT(DISTINCT window_start) > 2 FROM usage_fast")
	p.kill(stream) // so that the next one seals the journal, and rebuilds its windows from the bucket
	stream = p.stream("--archive", archive)
	stopProducing()
	p.finish(stream, archive)
}
