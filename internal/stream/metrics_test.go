package stream_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"tallyline/internal/stream"
)

func TestMetricsFollowTheStatus(t *testing.T) {
	var status stream.Status
	handler := stream.Metrics(func() stream.Status { return status })
	scrape := func() string {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		return response.Body.String()
	}
	if text := scrape(); strings.Contains(text, "watermark") {
		t.Errorf("there is a watermark before the stream has one:\n%s", text)
	}

	status.Read, status.Counted, status.Late = 5, 3, 2
	status.Mark = time.Unix(1773302401, 0)
	text := scrape()
	for _, line := range []string{
		"# TYPE tallyline_records_read_total counter",
		"tallyline_records_read_total 5",
		`tallyline_records_total{disposition="counted"} 3`,
		`tallyline_records_total{disposition="late"} 2`,
		`tallyline_records_total{disposition="rejected"} 0`,
		"tallyline_watermark_timestamp_seconds 1.773302401e+09",
	} {
		if !strings.Contains(text, line+"\n") {
			t.Errorf("%q is not in:\n%s", line, text)
		}
	}
}
