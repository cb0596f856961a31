package bigquery_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"tallyline/io/warehouse"
	"tallyline/io/warehouse/bigquery"
)

func TestABudgetCapsEachQueryAndTheDay(t *testing.T) {
	const job = `{"jobReference": {"projectId": "p", "jobId": "j"},
		"configuration": {"query": {}}, "status": {"state": "DONE"},
		"statistics": {"query": {"totalBytesBilled": "60000000"}}}`
	var caps []string
	h := onFakes(t, func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case r.Method == http.MethodPost:
			var sent struct {
				Configuration struct {
					Query struct{ MaximumBytesBilled string }
				}
			}
			_ = json.NewDecoder(r.Body).Decode(&sent)
			caps = append(caps, sent.Configuration.Query.MaximumBytesBilled)
			fmt.Fprint(w, job)
		case strings.Contains(path, "/queries/"):
			fmt.Fprint(w, `{"jobComplete": true, "totalRows": "0",
				"schema": {"fields": [{"name": "n", "type": "INTEGER"}]}}`)
		case strings.HasSuffix(path, "/data"):
			fmt.Fprint(w, `{"totalRows": "1", "rows": [{"f": [{"v": "1"}]}]}`)
		default:
			fmt.Fprint(w, `{"schema": {"fields": [{"name": "format_version", "type": "INTEGER"}]}}`)
		}
	}, new(writeAPI))
	h.Warehouse.(*bigquery.Dataset).Budget(100e6, 185e6)
	reader, err := h.Warehouse.Read(t.Context())
	h.Check(err)
	for i := 0; i < 5 && err == nil; i++ {
		_, err = warehouse.One(t.Context(), reader, "SELECT 1")
	}
	// Each bills 60 MB, which leaves 125, 65 and then 5: less than any query bills.
	want := []string{"100000000", "100000000", "65000000"}
	if !slices.Equal(caps, want) || !bigquery.OverBudget(err) {
		t.Errorf("got the caps %v and %v, want %v and a refusal", caps, err, want)
	}
}
