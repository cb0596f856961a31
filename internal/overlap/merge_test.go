package overlap

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tallyline/io/files"
	"tallyline/schemas/config"
)

// writeLogs writes a file for each text, in which "3a" is the row a at second 3.
func writeLogs(t *testing.T, logs []string) []files.File {
	var texts []string
	for _, log := range logs {
		text := "time,request\n"
		for row := range strings.FieldsSeq(log) {
			text += fmt.Sprintf("2026-03-12T08:00:0%sZ,%s\n", row[:1], row[1:])
		}
		texts = append(texts, text)
	}
	return writeFiles(t, texts...)
}

// writeFiles names the files 0.csv, 1.csv and so on.
func writeFiles(t *testing.T, texts ...string) (inputs []files.File) {
	dir := t.TempDir()
	for i, text := range texts {
		path := filepath.Join(dir, fmt.Sprint(i, ".csv"))
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		inputs = append(inputs, files.File{Path: path})
	}
	return inputs
}

func rowConfig(identity config.Identity) *config.Config {
	return &config.Config{Window: config.Duration(time.Minute), Input: config.Input{
		Identity: config.Identities{config.AnyType: identity},
		Fields:   map[string]config.Path{"occurred_at": {"time"}},
		Defaults: map[string]string{"event_type": "request", "tenant_id": "acme"},
	}}
}

func TestFilesMergeUnlessTheyShareOnlySomeRows(t *testing.T) {
	for _, c := range []struct {
		name string
		logs []string
		want string // in the error
	}{
		{"one after the other", []string{"1a 2a", "3a 4a"}, ""},
		{"at the same time, with no equal row", []string{"1a 3a", "1b 2b 3b"}, ""},
		{"copies", []string{"1a 1a 2b", "1a 1a 2b"}, ""},
		{"in another order", []string{"1a 2b 3c", "3c 1a 2b"}, ""},
		{"exports that overlap", []string{"1a 2b 2b 3c", "2b 2b 3c 4d", "3c 4d 5e"}, ""},
		{"one within the other", []string{"1a 2b 3c 4d", "2b 3c"}, ""},
		{"a row has gone", []string{"1a 2b 3c", "1a 3c 4d"}, "they have 3 and 2, and 2 in common"},
		{"a row has changed", []string{"1a 2b", "1a 2c 3d"}, "they have 2 and 2, and 1 in common"},
		{"a row more often", []string{"1a 2b", "2b 2b 3c"}, "they have 1 and 2, and 1 in common"},
		{"not neighbours", []string{"1a 7x 8y", "2b 3c", "7x 8z"}, "2.csv share only some rows"},
	} {
		for _, atOnce := range []int64{rowsAtOnce, 2} {
			read := rowReader{config: rowConfig(config.Identity{Row: true}), now: time.Now()}
			outlines, err := read.outlines(t.Context(), writeLogs(t, c.logs))
			if err != nil {
				t.Fatal(err)
			}
			err = checkMerge(t.Context(), read, outlines, atOnce)
			if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("%s, %d rows at once: got %v, want %q", c.name, atOnce, err, c.want)
			}
		}
	}
}

func TestFilesWithNoEqualRowStopIfOnlyAValueDiffers(t *testing.T) {
	c, err := config.Parse("c.yaml", []byte(`
input: {identity: row, fields: {quantity: $.used}, defaults: {event_type: job}}
meters:
  - {slug: used, eventType: job, aggregation: SUM, valueProperty: $.quantity}
  - {slug: users, eventType: job, aggregation: UNIQUE_COUNT, valueProperty: $.user}
`))
	if err != nil {
		t.Fatal(err)
	}
	const header = "occurred_at,tenant_id,server,user,used\n"
	const first = "2026-03-01,a,1,ann,10\n2026-03-03,a,1,ann,1\n"
	for name, second := range map[string]struct {
		row   string
		stops bool
	}{
		"another value":  {"2026-03-01,a,1,ann,24", true},
		"another time":   {"2026-03-02,a,1,ann,24", false},
		"another tenant": {"2026-03-01,b,1,ann,24", false},
		"another server": {"2026-03-01,a,2,ann,24", false},
		"another user":   {"2026-03-01,a,1,bob,10", false},
	} {
		_, err := Resolve(t.Context(), c, time.Now(), writeFiles(t, header+first, header+second.row))
		stopped := strings.Contains(fmt.Sprint(err), "1.csv have rows that differ only in a metered value")
		if stopped != second.stops || err != nil && !stopped {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOtherIdentitiesReadNoFile(t *testing.T) {
	absent := []files.File{{Path: "absent.csv"}, {Path: "gone.csv"}}
	byID := rowConfig(config.Identity{Properties: []config.Path{{"id"}}})
	if _, err := Resolve(t.Context(), byID, time.Now(), absent); err != nil {
		t.Error(err)
	}
	if _, err := Resolve(t.Context(), rowConfig(config.Identity{Row: true}), time.Now(), absent); err == nil {
		t.Error("the identity row did not look at its files")
	}
}
