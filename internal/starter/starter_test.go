package starter

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tallyline/io/files"
	"tallyline/schemas/config"
	"tallyline/transforms/decode"
)

func draftFor(t *testing.T, name, content string) (path, text string, err error) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	text, err = Config([]files.File{{Path: path}})
	return path, text, err
}

func nativeLine(id, eventType, rest string) string {
	const line = `{"event_id":%q,"event_type":%q,"tenant_id":"t","occurred_at":"2025-03-12T08:15:30Z",%s}`
	return fmt.Sprintf(line+"\n", id, eventType, rest)
}

func TestDraftsMeterTheirSamples(t *testing.T) {
	for _, c := range []struct {
		name, content, slugs string
		has                  []string
	}{
		{
			"native.jsonl",
			nativeLine("1", "api.call", `"quantity":2,"dimensions":{"region":"eu"}`) +
				nativeLine("2", "api.call", `"quantity":1,"dimensions":{"region":"us"}`) +
				nativeLine("3", "login", `"quantity":1`),
			"api_call_quantity login_events", []string{"region: $.dimensions.region"},
		},
		{
			"trace.csv", "TIMESTAMP,InputTokens,status\n2025-03-12 08:15:30.1234567,5,200\n",
			"events input_tokens", []string{"occurred_at: $.TIMESTAMP", "identity: row", "tenant_id: default"},
		},
		{
			"export.csv", "Usage report\n\nId;Customer ID;Date;Net cost;Qty.\n1;c;2025-03-12;1.234,5;2\n",
			"events net_cost qty", []string{"event_id: $.Id", `tenant_id: "$['Customer ID']"`, `"$['Qty.']"`},
		},
		{
			"camel.jsonl", `{"idempotencyKey":"k","tenantId":"t","eventType":"job","occurredAt":1741767330,` +
				`"Quantity":2,"Unit":"s"}`,
			"job_quantity", []string{"idempotency_key: $.idempotencyKey", "quantity: $.Quantity", "unit: $.Unit"},
		},
		{"half_identity.csv", "time,business_trace_id\n2025-03-12,x\n", "events", []string{"identity: row"}},
		{
			"cloud.json", `{"specversion":"1.0","id":"1","source":"s","type":"prompt","subject":"t",` +
				`"time":"2025-03-12T08:15:30Z","data":{"tokens":5}}`,
			"prompt_events prompt_tokens", []string{"valueProperty: $.tokens"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			path, text, err := draftFor(t, c.name, c.content)
			if err != nil {
				t.Fatal(err)
			}
			drafted, err := config.Parse("draft", []byte(text))
			if err != nil || strings.Join(drafted.Slugs(), " ") != c.slugs {
				t.Fatalf("want the meters %s, got %v\n%s", c.slugs, err, text)
			}
			for _, want := range c.has {
				if !strings.Contains(text, want) {
					t.Errorf("no %q in\n%s", want, text)
				}
			}
			expectAllMetered(t, drafted, path, text)
		})
	}
}

func expectAllMetered(t *testing.T, drafted *config.Config, path, text string) {
	d := decode.NewDecoder(drafted, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	metered := 0
	err := files.Head(path, d.Hints(), func(_ string, chunk *files.Chunk) (bool, error) {
		return true, d.Each(chunk, new(decode.Ordinals), func(record *files.Record, fault *decode.Fault) error {
			metered++
			if fault != nil || len(d.Event.Readings) == 0 || len(d.Event.Trailer) > 0 {
				return fmt.Errorf("%s is not metered: %v", record.Position(), fault)
			}
			return nil
		})
	})
	if err != nil || metered == 0 {
		t.Errorf("%d records, %v, with\n%s", metered, err, text)
	}
}

func TestOtherSamples(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"dates.csv", "date,n\n1/2/2025,1\n", `# timeLayout: "2/1/2006 15:04"`},
		{"timeless.csv", "a,b\n1,2\n", "no property holds a time; there are a, b"},
		{"empty.jsonl", "", "holds no records"},
		{"other.yaml", "server: {}", "has no list of meters"},
		{
			"openmeter.yaml", "server: {}\nmeters:\n  - slug: tokens\n    eventType: prompt\n    aggregation: " +
				"SUM\n    valueProperty: $.tokens\n    windowSize: MINUTE\n",
			"meters:\n  - slug: tokens\n    eventType: prompt\n",
		},
	} {
		_, got, err := draftFor(t, c.name, c.content)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: no %q in\n%s", c.name, c.want, got)
		}
	}
}
