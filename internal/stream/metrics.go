package stream

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// The metrics are counts and times only, and name no tenant.
var (
	readMetric = prometheus.NewDesc("tallyline_records_read_total",
		"Records read since the stream started.", nil, nil)
	recordsMetric = prometheus.NewDesc("tallyline_records_total",
		"Records by what became of them.", []string{"disposition"}, nil)
	watermarkMetric = prometheus.NewDesc("tallyline_watermark_timestamp_seconds",
		"The arrival time up to which the stream has read everything.", nil, nil)
)

// Metrics returns a handler that answers Prometheus with the latest status.
func Metrics(latest func() Status) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(statusCollector(latest))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type statusCollector func() Status

func (statusCollector) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- readMetric
	descriptions <- recordsMetric
	descriptions <- watermarkMetric
}

func (latest statusCollector) Collect(metrics chan<- prometheus.Metric) {
	status := latest()
	for name, n := range status.All() {
		if name == "read" {
			metrics <- prometheus.MustNewConstMetric(readMetric, prometheus.CounterValue, float64(n))
		} else {
			metrics <- prometheus.MustNewConstMetric(recordsMetric, prometheus.CounterValue, float64(n), name)
		}
	}
	if !status.Mark.IsZero() {
		metrics <- prometheus.MustNewConstMetric(watermarkMetric, prometheus.GaugeValue, float64(status.Mark.Unix()))
	}
}
