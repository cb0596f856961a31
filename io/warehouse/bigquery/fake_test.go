package bigquery_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tallyline/internal/testkit/conformance"
	"tallyline/io/notice"
	"tallyline/io/warehouse/bigquery"
	"tallyline/schemas/tables"
)

// writeAPI answers the first append with a fault, and counts the rows of the others.
type writeAPI struct {
	storagepb.UnimplementedBigQueryWriteServer
	refusal *storagepb.AppendRowsResponse
	failure error
	failed  atomic.Bool
	rows    atomic.Int64
}

func (*writeAPI) GetWriteStream(_ context.Context, r *storagepb.GetWriteStreamRequest) (*storagepb.WriteStream, error) {
	return &storagepb.WriteStream{Name: r.GetName(), Location: "us"}, nil
}

func (api *writeAPI) AppendRows(stream storagepb.BigQueryWrite_AppendRowsServer) error {
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		response := &storagepb.AppendRowsResponse{Response: &storagepb.AppendRowsResponse_AppendResult_{}}
		failedBefore := api.failed.Swap(true)
		switch {
		case failedBefore:
			api.rows.Add(int64(len(request.GetProtoRows().GetRows().GetSerializedRows())))
		case api.refusal == nil:
			return api.failure
		default:
			response = api.refusal
		}
		if err := stream.Send(response); err != nil {
			return err
		}
	}
}

func onFakes(t *testing.T, rest http.HandlerFunc, write *writeAPI) *conformance.House {
	restServer := httptest.NewServer(rest)
	writeServer := grpc.NewServer(grpc.MaxRecvMsgSize(10 << 20))
	t.Cleanup(restServer.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	storagepb.RegisterBigQueryWriteServer(writeServer, write)
	go writeServer.Serve(listener) //nolint:errcheck // it ends when it is stopped
	t.Cleanup(writeServer.Stop)
	t.Setenv("BIGQUERY_EMULATOR_HOST", restServer.Listener.Addr().String())
	t.Setenv("BIGQUERY_EMULATOR_GRPC_HOST", listener.Addr().String())
	return conformance.At(t, "bigquery://p/d")
}

func expectFault(h *conformance.House, err error, fault bigquery.Fault, words string) {
	h.Helper()
	h.Refuses(err, words)
	got, ok := errors.AsType[*bigquery.Error](err)
	_, permanent := errors.AsType[notice.PermanentError](err)
	waits := fault == bigquery.Transient || fault == bigquery.Quota
	if !ok || got.Fault != fault || permanent == waits {
		h.Errorf("got %v (permanent: %t), want fault %d", err, permanent, fault)
	}
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	for reason, want := range map[string]struct {
		fault bigquery.Fault
		words string
	}{
		"accessDenied":  {bigquery.Permission, "roles/bigquery.dataViewer"},
		"quotaExceeded": {bigquery.Quota, "raise it"},
	} {
		h := onFakes(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(w, `{"error": {"code": 403, "message": "No.", "errors": [{"reason": %q}]}}`, reason)
		}, new(writeAPI))
		_, err := h.Warehouse.Read(t.Context())
		expectFault(h, err, want.fault, want.words)
	}
}

func TestADatasetThatExpiresIsRefused(t *testing.T) {
	h := onFakes(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"defaultPartitionExpirationMs": "86400000"}`)
	}, new(writeAPI))
	_, err := h.Warehouse.Lock(t.Context(), tables.Backfill, conformance.Settings, func(string) {})
	h.Refuses(err, "remove its default expiration")
}

func TestAFailedAppendCanBeRepeated(t *testing.T) {
	badRow := &storagepb.AppendRowsResponse{
		Response: &storagepb.AppendRowsResponse_Error{
			Error: status.New(codes.InvalidArgument, "Errors found").Proto(),
		},
		RowErrors: []*storagepb.RowError{{Index: 1, Message: "Invalid date"}},
	}
	// Together they are more than one request may hold.
	rows := make([]tables.Usage, 12)
	for i := range rows {
		rows[i] = conformance.Usage("s1", strings.Repeat("x", 1<<20), time.Now(), "1", 1)
	}
	for _, c := range []struct {
		api   *writeAPI
		fault bigquery.Fault
		words string
	}{
		{&writeAPI{failure: status.Error(codes.Unavailable, "gone")}, bigquery.Transient, "try again"},
		{&writeAPI{failure: status.Error(codes.ResourceExhausted, "too much")}, bigquery.Quota, "raise it"},
		{
			&writeAPI{failure: status.Error(codes.PermissionDenied, "no")},
			bigquery.Permission, "roles/bigquery.dataEditor",
		},
		{&writeAPI{refusal: badRow}, bigquery.BadRow, "fast_rows in bigquery://p/d: row 2 of 3: Invalid date"},
	} {
		h := onFakes(t, http.NotFound, c.api)
		expectFault(h, conformance.Append(t.Context(), h.Warehouse, tables.FastRows, rows...), c.fault, c.words)
		h.Check(conformance.Append(t.Context(), h.Warehouse, tables.FastRows, rows...))
		if c.api.rows.Load() != 12 {
			t.Errorf("%d rows arrived", c.api.rows.Load())
		}
	}
}

func TestLocations(t *testing.T) {
	for location, valid := range map[string]bool{
		"bigquery://my-project/usage_1":       true,
		"bigquery://p/d?lease=5s&location=EU": true,
		"bigquery://p":                        false,
		"bigquery://p/a-b":                    false,
		"bigquery://p/d`":                     false,
		"bigquery://p/d?lease=0s":             false,
		"bigquery://p/d?x=1":                  false,
	} {
		dataset, err := bigquery.At(location)
		if valid != (err == nil) || valid && dataset.Location() != location {
			t.Errorf("%s: got %v, %v", location, dataset, err)
		}
	}
}
