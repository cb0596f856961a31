package starter

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tallyline/io/files"
)

func TestTheTimeOfUseIsChosen(t *testing.T) {
	const rows = "2026-03-01,2026-03-03,2026-03-04\n2026-03-01,2026-03-05,2026-03-06\n"
	for header, want := range map[string]string{
		"bill/BillingPeriodStartDate,lineItem/UsageStartDate,lineItem/UsageEndDate": "lineItem/UsageStartDate",
		"BillingPeriodStart,ChargePeriodEnd,ChargePeriodStart":                      "ChargePeriodStart",
		"_fivetran_synced,created,updated_at":                                       "created",
		"load_timestamp,day,invoice_date":                                           "day",
		"a,b,c":                                                                     "b",
	} {
		_, text, err := draftFor(t, "export.csv", header+"\n"+rows)
		if err != nil {
			t.Fatal(err)
		}
		for name := range strings.SplitSeq(header, ",") {
			line := "\n    # occurred_at: " + pathOf(name) + "\n"
			if name == want {
				line = strings.Replace(line, "# ", "", 1)
			}
			if !strings.Contains(text, line) {
				t.Errorf("%s: no %q in\n%s", header, line, text)
			}
		}
	}
}

func TestEveryFileHasASay(t *testing.T) {
	var inputs []files.File
	for i := range 30 {
		path := filepath.Join(t.TempDir(), "events.csv")
		content := fmt.Sprintf("event_type,time\ntype%d,2026-03-01\n", i)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		inputs = append(inputs, files.File{Path: path})
	}
	text, err := Config(inputs)
	if err != nil || !strings.Contains(text, "eventType: type29\n") {
		t.Errorf("the last file has no meter: %v\n%s", err, text)
	}
}
