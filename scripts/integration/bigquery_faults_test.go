//go:build integration

package integration

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	gcp "cloud.google.com/go/bigquery"
	"google.golang.org/api/iterator"
	"google.golang.org/api/option"

	"tallyline/internal/testkit/conformance"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/bigquery"
	"tallyline/schemas/tables"
)

const transaction = "BEGIN TRANSACTION"

func expectFault(t *testing.T, err error, want bigquery.Fault) {
	t.Helper()
	if got, ok := errors.AsType[*bigquery.Error](err); !ok || got.Fault != want {
		t.Fatalf("got %v, want fault %d", err, want)
	}
}

func clientOf(h *conformance.House) *gcp.Client {
	client, err := gcp.NewClient(h.Context(), "test-project", option.WithoutAuthentication(),
		option.WithEndpoint("http://"+os.Getenv("BIGQUERY_EMULATOR_HOST")+"/bigquery/v2/"))
	h.Check(err)
	return client
}

func datasetOf(h *conformance.House) *gcp.Dataset {
	return clientOf(h).Dataset(path.Base(h.Warehouse.Location()))
}

func finalRow(revision int64) tables.Usage {
	return conformance.Usage(fmt.Sprint("b", revision), "a", conformance.Noon, fmt.Sprint(revision), 1)
}

func TestBigQueryFaultsDoubleNothing(t *testing.T) {
	bigQueryLane.join(t)
	h := conformance.At(t, newDataset(t))
	w := h.Lock(tables.Backfill)
	afterRunning := func(answer http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			theFront.emulator.ServeHTTP(httptest.NewRecorder(), r)
			answer(w, r)
		}
	}
	var revision int64
	for _, fault := range []struct {
		request string
		answer  http.HandlerFunc
		fails   bigquery.Fault // if it is not Invalid
	}{
		{request: transaction, answer: afterRunning(failedJob("backendError", "the answer is lost"))},
		{request: transaction, answer: afterRunning(failedJob("accessDenied", "the answer is lost for good"))},
		{request: transaction, answer: failedJob("invalidQuery", "Transaction is aborted due to concurrent "+
			"update against table")},
		{request: "PARQUET", answer: afterRunning(failedJob("internalError", "the answer is lost"))},
		{request: transaction, answer: failedJob("quotaExceeded", "Quota exceeded"), fails: bigquery.Quota},
		{request: "PARQUET", answer: failedJob("invalid", "Error while reading data"), fails: bigquery.BadRow},
	} {
		happened := theFront.once(h, fault.request, fault.answer)
		if err := h.Backfill(w, revision+1, finalRow(revision+1)); fault.fails == bigquery.Invalid {
			h.Check(err)
			revision++
		} else {
			expectFault(t, err, fault.fails)
		}
		if !happened() {
			t.Fatalf("no request held %s", fault.request)
		}
		h.Expect("SELECT COUNT(*), MAX(value), (SELECT COUNT(*) FROM run_log) FROM final_rows",
			fmt.Sprintf("%[1]d %[1]d %[1]d", revision))
	}
	other := finalRow(1)
	other.Events++
	h.Refuses(h.Backfill(w, 1, other), "already has a commit b1.published, of other rows")
	for list := datasetOf(h).Tables(t.Context()); ; {
		table, err := list.Next()
		if errors.Is(err, iterator.Done) {
			break
		}
		h.Check(err)
		if strings.HasPrefix(table.TableID, "tallyline_staged") {
			t.Errorf("%s is left over", table.TableID)
		}
	}
}

func TestBigQueryFencesAStalledWriter(t *testing.T) {
	bigQueryLane.join(t)
	location := newDataset(t)
	stalled := conformance.At(t, location+"?lease=2s")
	successor := conformance.At(t, location)
	w := stalled.Lock(tables.Stream)
	worker := conformance.At(t, stalled.Warehouse.Location()).Warehouse
	row := conformance.Usage("s1", "a", time.Now(), "1", 1)
	stalled.Check(conformance.Append(t.Context(), worker, tables.FastRows, row))

	// The transaction is on its way, and holds up renewals, while another writer takes over.
	var next warehouse.Writer
	taken := make(chan error, 1)
	theFront.once(successor, transaction, func(w http.ResponseWriter, r *http.Request) {
		var err error
		next, err = successor.Warehouse.Lock(t.Context(), tables.Stream, conformance.Settings, func(string) {})
		taken <- err
		theFront.emulator.ServeHTTP(w, r)
	})
	expectFault(t, stalled.Backfill(w, 1, finalRow(1)), bigquery.LostLock)
	successor.Check(<-taken)
	defer next.Close()
	expectFault(t, conformance.Append(t.Context(), worker, tables.FastRows, row), bigquery.LostLock)

	stalled.Check(w.Close()) // which must not free the successor's lock
	successor.Expect("SELECT expires_at > CURRENT_TIMESTAMP() FROM tallyline_lock_stream", "true")
	successor.Check(successor.Backfill(next, 2, finalRow(2)))
	successor.Expect("SELECT run_id FROM final_rows", "b2")
}

func TestBigQueryFencesATickThatStallsBeforeItsCommit(t *testing.T) {
	bigQueryLane.join(t)
	location := newDataset(t)
	stalled := conformance.At(t, location+"?lease=2s")
	successor := conformance.At(t, location)
	w := stalled.Lock(tables.Settle)
	stalled.Check(stalled.Backfill(w, 1, finalRow(1))) // which makes the tables
	progress := tables.Progress{RunID: "s1", Archive: "a", Segment: 1, Stamp: new("stamp")}
	progress.Through = tables.MicrosOf(conformance.Noon.UnixNano())
	stalled.Check(w.Advance(t.Context(), progress))

	// The commit is on its way, and holds up renewals, while another writer takes over.
	var next warehouse.Writer
	taken := make(chan error, 1)
	theFront.once(successor, transaction, func(w http.ResponseWriter, r *http.Request) {
		var err error
		next, err = successor.Warehouse.Lock(t.Context(), tables.Settle, conformance.Settings, func(string) {})
		taken <- err
		theFront.emulator.ServeHTTP(w, r)
	})
	progress.Segment = 2
	expectFault(t, w.Advance(t.Context(), progress), bigquery.LostLock)
	successor.Check(<-taken)
	defer next.Close()
	successor.Expect("SELECT segment, complete_through, segment_stamp FROM progress", "1 2026-03-12T12:00:00Z stamp")
}

// It plays an older program's dataset, with fewer tables and columns and another view.
func TestBigQueryMigrationKeepsRows(t *testing.T) {
	bigQueryLane.join(t)
	h := conformance.At(t, newDataset(t))
	dataset := datasetOf(h)
	exec := func(sql string) {
		job, err := clientOf(h).Query(strings.ReplaceAll(sql, "DATASET", dataset.DatasetID)).Run(t.Context())
		h.Check(err)
		h.Check(job.LastStatus().Err())
	}
	older := &gcp.TableMetadata{
		Schema: gcp.Schema{{Name: "run_id", Type: gcp.StringFieldType}, {Name: "source", Type: gcp.StringFieldType}},
	}
	h.Check(dataset.Create(t.Context(), nil))
	h.Check(dataset.Table("sources").Create(t.Context(), older))
	_, err := h.Warehouse.Lock(t.Context(), tables.Backfill, conformance.Settings, func(string) {})
	h.Refuses(err, "holds sources but no tallyline_settings")

	exec("INSERT INTO DATASET.sources (run_id, source) VALUES ('b0', 'old.csv')")
	exec(
		fmt.Sprintf(
			"CREATE TABLE DATASET.tallyline_settings AS SELECT %d AS format_version, "+
				"60000000000 AS window_nanoseconds, 'UTC' AS timezone, 'older' AS layout",
			tables.FormatVersion,
		),
	)
	h.Check(dataset.Table("usage_final").Create(t.Context(), &gcp.TableMetadata{ViewQuery: "SELECT 1 AS one"}))
	w := h.Lock(tables.Backfill)
	h.Check(h.Backfill(w, 1, finalRow(1)))
	h.Expect("SELECT value, window_end FROM usage_final", "1 2026-03-12T12:01:00Z")
	catalog, err := w.Catalog(t.Context())
	h.Check(err)
	if len(catalog.Sources) != 1 || catalog.Sources[0] != (tables.Source{RunID: "b0", Source: "old.csv"}) {
		t.Errorf("the sources are %v", catalog.Sources)
	}

	made, err := dataset.Table(tables.FinalRows.Name).Metadata(t.Context())
	h.Check(err)
	got := fmt.Sprint(made.TimePartitioning.Type, made.TimePartitioning.Field, made.Clustering.Fields)
	if got != "DAYday[meter tenant_id window_start run_id]" {
		t.Errorf("the layout is %s", got)
	}
	for i, column := range tables.FinalRows.Describe().Columns {
		if field := made.Schema[i]; field.Description != column.Doc ||
			(column.Type == tables.Decimal) != (field.Type == gcp.BigNumericFieldType) {
			t.Errorf("%s is %s, %q", field.Name, field.Type, field.Description)
		}
	}

	exec("UPDATE DATASET.tallyline_settings SET format_version = 99 WHERE true")
	_, err = h.Warehouse.Read(t.Context())
	h.Refuses(err, "format version 99")
	h.Refuses(h.Backfill(w, 2, finalRow(2)), "format version 99")
}
