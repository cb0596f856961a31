package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"tallyline/schemas/event"
)

var testHints = Hints{Names: []string{"id", "tenant_id", "cost", "unit"}, Numbers: []string{"cost"}}

// reading is all that a file gives.
type reading struct {
	records        []string // each behind its position: its text, its cells or its fault
	format, digest string
	chunks         int
}

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t testing.TB, name, content string, hints Hints) (got reading, err error) {
	t.Helper()
	r, err := Open(writeFile(t, name, content), hints)
	if err != nil {
		return got, err
	}
	defer r.Close()
	var chunk Chunk
	for err = r.Next(&chunk); err == nil; err = r.Next(&chunk) {
		got.chunks++
		if err := chunk.Each(func(record *Record) error {
			got.records = append(got.records, describe(record))
			return nil
		}); err != nil {
			return got, err
		}
	}
	if errors.Is(err, io.EOF) {
		got.format = r.Format
		got.digest = r.Digest()
		err = nil
	}
	return got, err
}

func describe(r *Record) string {
	switch {
	case r.Fault != nil:
		return r.Position() + ": " + r.Fault.Error()
	case r.Cells != nil:
		return r.Position() + ": " + string(bytes.Join(r.Cells, []byte("|")))
	}
	return fmt.Sprintf("%s: %.1000s", r.Position(), r.Raw)
}

func wantRecords(t *testing.T, name, content string, want ...string) reading {
	t.Helper()
	got, err := readFile(t, name, content, testHints)
	if diff := cmp.Diff(want, got.records); err != nil || diff != "" {
		t.Errorf("%s, %.80q: %v\n%s", name, content, err, diff)
	}
	return got
}

func wantFailure(t *testing.T, name, content, want string) {
	t.Helper()
	_, err := readFile(t, name, content, testHints)
	if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), name) {
		t.Errorf("%s, %d bytes, %.80q: got %v, want the file's name and %q", name, len(content), content, err, want)
	}
}

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	check(errors.Join(err, w.Close()))
	return packed.String()
}

func zstdPacked(text string) string {
	w, err := zstd.NewWriter(nil)
	check(err)
	return string(w.EncodeAll([]byte(text), nil))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// avroFile writes one block as a Cloud Storage subscription does, and returns its header's size too.
func avroFile(messages ...Message) (content string, header int) {
	var file strings.Builder
	w, err := ocf.NewWriter(&file, avro.MustParse(`{"type": "record", "name": "PubsubMessage", "fields": [
		{"name": "subscription_name", "type": "string"}, {"name": "message_id", "type": "string"},
		{"name": "publish_time", "type": {"type": "long", "logicalType": "timestamp-micros"}},
		{"name": "attributes", "type": {"type": "map", "values": "string"}}, {"name": "data", "type": "bytes"}]}`))
	check(err)
	header = file.Len()
	for _, message := range messages {
		check(w.Encode(&message))
	}
	check(w.Close())
	return file.String(), header
}

func TestJSON(t *testing.T) {
	const a, b = `{"id":1}`, `{"id":2}`
	for content, want := range map[string][]string{
		"":                                     nil,
		"[]":                                   nil,
		a + "\r\n\r\n " + b:                    {"line 1: " + a, "line 3: " + b},
		"\ufeff" + a + "\n\ufeff" + b:          {"line 1: " + a, "line 2: " + b},
		"{\"id\":\n" + b:                       {`line 1: {"id":`, "line 2: " + b},
		"[" + a + "," + b + "]":                {"line 1, record 1: " + a, "line 1, record 2: " + b},
		"[\n" + a + ",\n" + b + "\n]":          {"record 1: " + a, "record 2: " + b},
		"[\n" + a + "]\n[" + b + "]":           {"record 1: " + a, "record 2: " + b},
		"{\n  \"id\":1\n}\n{\r\n\t\"id\":2\n}": {"record 1: " + a, "record 2: " + b},
	} {
		wantRecords(t, "e.json", content, want...)
	}
	wantFailure(t, "e.json", "[\n"+a+",\n", "cut short")
	wantFailure(t, "e.json", "[\n"+a+",\n{\"id", "cut short")
	wantFailure(t, "e.json", "[\n"+a+",\n{id}]", "record 2")
	wantFailure(t, "e.json", "[\n"+a+" ] "+b, "something other than an array")
	wantFailure(t, "e.xlsx", "PK\x03\x04\x14\x00", "save a spreadsheet as CSV")
}

func TestAvroMessages(t *testing.T) {
	content, _ := avroFile(Message{ID: "7", Data: []byte("{\n}")},
		Message{ID: "8", Data: []byte(`[{"id":1},{"id":2}]`)},
		Message{ID: "9", Data: []byte("{\"id\":3}\r\n\r\n[{\"id\":4},{\"id\":5}]\nbroken")}, Message{})
	wantRecords(t, "e.avro", content, "message 7: {\n}", `message 8, record 1: {"id":1}`,
		`message 8, record 2: {"id":2}`, `message 9, record 1: {"id":3}`, `message 9, record 2: {"id":4}`,
		`message 9, record 3: {"id":5}`, "message 9, record 4: broken", "message 4: the message is empty")
}

func TestCompressionChangesNeitherRecordsNorDigest(t *testing.T) {
	messages, _ := avroFile(Message{Data: []byte("{}")})
	digests := map[string]bool{}
	for format, content := range map[string]string{
		"JSON Lines": "{}\n", "JSON": "[\n{}\n]", "CSV": "id,cost\na,1\n", "Avro messages": messages,
		"Parquet": parquetFile(struct{ ID string }{"a"}),
	} {
		plain, err := readFile(t, "e", content, testHints)
		if err != nil || plain.format != format || len(plain.records) != 1 || digests[plain.digest] {
			t.Fatalf("%s: got %+v, %v", format, plain, err)
		}
		digests[plain.digest] = true
		for _, c := range [][2]string{
			{"gzip", gzipped(content)}, {"gzip", gzipped(content[:2]) + gzipped(content[2:])},
			{"zstd", zstdPacked(content)}, {"zstd", zstdPacked(content[:2]) + zstdPacked(content[2:])},
		} {
			if got := wantRecords(
				t,
				"e",
				c[1],
				plain.records...); got.digest != plain.digest ||
				got.format != format+", "+c[0] {
				t.Errorf("%s in %s: got %+v, want the digest %s", format, c[0], got, plain.digest)
			}
		}
	}
}

func TestEveryTruncationFails(t *testing.T) {
	const text = "{\"id\":1}\n{\"id\":2}\n"
	messages, header := avroFile(Message{Data: []byte(text)})
	for name, content := range map[string]string{
		"e.gz": gzipped(text), "e.zst": zstdPacked(text), "e.avro": messages,
		"e.parquet": parquetFile(struct{ ID string }{"a"}),
	} {
		for size := range len(content) {
			if name != "e.avro" || size != header { // a header alone is a whole Avro file
				wantFailure(t, name, content[:size], "")
			}
		}
	}
	long := gzipped(strings.Repeat(text, 100_000))
	wantFailure(t, "e.gz", long[:len(long)-9], "cut short")
}

func TestLargeFilesGiveEachRecordOnce(t *testing.T) {
	const count = 60_000
	for _, c := range []struct {
		name, head, row, tail, want string
		first, step                 int
	}{
		{"crlf.jsonl", "", "{\"id\":%d}\r\n", "", `line %d: {"id":%d}`, 1, 1},
		{"crlf.csv", "id,cost\r\n", "%d,1234.5\r\n", "", "line %d: %d|1234.5", 2, 1},
		{"cr.csv", "id,cost\r", "%d,1234.5\r", "", "line %d: %d|1234.5", 2, 1},
		{"breaks.csv", "id,note\r\n", "%d,\"a\n\"\"b\"\",\nc\"\r\n", "", "line %d: %d|a\n\"b\",\nc", 2, 3},
		{"array.json", "[", `{"id":%d},`, "]", `record %d: {"id":%d}`, 1, 1},
	} {
		content := []byte(c.head)
		for i := range count {
			content = fmt.Appendf(content, c.row, i)
		}
		got, err := readFile(t, c.name, strings.TrimSuffix(string(content), ",")+c.tail, testHints)
		if err != nil || len(got.records) != count || got.chunks < 3 {
			t.Fatalf("%s: %d records in %d chunks, %v", c.name, len(got.records), got.chunks, err)
		}
		for i, record := range got.records {
			if want := fmt.Sprintf(c.want, c.first+i*c.step, i); record != want {
				t.Fatalf("%s: got %q, want %q", c.name, record, want)
			}
		}
	}
}

func TestRecordLimit(t *testing.T) {
	record := func(size int) string { return `{"a":"` + strings.Repeat("x", size-len(`{"a":""}`)) + `"}` }
	const limit, tooLong = event.MaxRecordBytes, "the record is longer than the limit of 10 MB"
	wantRecords(t, "e.jsonl", record(limit)+"\n{}", "line 1: "+record(2000)[:1000], "line 2: {}")
	for _, size := range []int{limit + 1, 2 * limit} {
		wantRecords(t, "e.jsonl", "{}\n"+record(size)+"\n{}", "line 1: {}", "line 2: "+tooLong, "line 3: {}")
		wantRecords(t, "e.csv", "id,cost\n"+strings.Repeat("x", size)+",1\nb,2", "line 2: "+tooLong, "line 3: b|2")
	}
	wantFailure(t, "e.json", "[\n"+record(3*limit)+"]", tooLong)
	wantFailure(t, "e.jsonl.zst", strings.Repeat(zstdPacked(strings.Repeat("x", limit)), 12), tooLong)
	// The search for a closing quote must not take the rows before a long one with it.
	wantRecords(t, "e.csv", "id,cost\n\"a,1\nb,2\n"+strings.Repeat("x", 2*limit)+"\nc,3",
		"line 2: "+errUnclosedQuote.Error(), "line 3: b|2", "line 4: "+tooLong, "line 5: c|3")
}
