package main

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"

	"tallyline/internal/api"
	"tallyline/internal/reconcile"
	"tallyline/internal/run"
	"tallyline/internal/settle"
	"tallyline/internal/testkit/manual"
	"tallyline/io/web"
	"tallyline/schemas/config"
)

func TestReference(t *testing.T) {
	t.Setenv("FLINK_REST_URL", "") // a flag's default
	t.Run("commands", func(t *testing.T) { manual.Commands(t, newRoot()).Check("commands.md") })
	t.Run("config", func(t *testing.T) { manual.Config(t).Check("config.md") })
	t.Run("limits", func(t *testing.T) { manual.Limits(t).Check("limits.md") })
	t.Run("api", func(t *testing.T) { manual.API(t, openAPIDocument()).Check("api.md") })
	t.Run("summaries", func(t *testing.T) {
		manual.Summaries(t,
			manual.Summary{Commands: "backfill and stream", Type: reflect.TypeFor[run.Summary]()},
			manual.Summary{Commands: "reconcile", Type: reflect.TypeFor[reconcile.Reconciliation]()},
			manual.Summary{Commands: "settle", Type: reflect.TypeFor[settle.Summary]()},
		).Check("summaries.md")
	})
}

func openAPIDocument() []byte {
	site := api.Site{Config: &config.Config{}}
	server := web.Server{Endpoints: site.Endpoints()}
	request := httptest.NewRequest(http.MethodGet, "http://localhost/api/v1/openapi.json", nil)
	response := httptest.NewRecorder()
	server.Handler().ServeHTTP(response, request)
	return response.Body.Bytes()
}
