// Package web serves a read-only JSON API, its OpenAPI document, and the dashboard that is built on it.
package web

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"io/fs"
	"mime"
	"net"
	"net/http"
	"strconv"
	"time"
)

//go:embed static
var static embed.FS

const (
	apiRoot  = "/api/v1/"
	jsonType = "application/json"
	// mostAtOnce bounds the memory of one endpoint's answers. Each has its own turns, so that no
	// report holds up a quota check.
	mostAtOnce    = 4
	largestHeader = 32 << 10
	clientTimeout = 30 * time.Second
)

// Server is the API and the dashboard.
type Server struct {
	Access
	Endpoints []Endpoint
	// Timeout bounds the time for one answer, with its wait for a turn.
	Timeout time.Duration
	// Cache is how long an answer is given again; zero for never.
	Cache time.Duration
	Now   func() time.Time
}

// Handler answers every path.
func (s *Server) Handler() http.Handler {
	routes := http.NewServeMux()
	document := s.openAPI()
	answers := &cache{life: s.Cache, now: s.Now, entries: map[string][]byte{}}
	for i := range s.Endpoints {
		routes.Handle(apiRoot+s.Endpoints[i].Path, s.endpoint(&s.Endpoints[i], answers))
	}
	routes.HandleFunc(apiRoot+"openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		send(w, jsonType, document)
	})
	routes.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		message := fmt.Sprintf("there is no %s; see %sopenapi.json", r.URL.Path, apiRoot)
		refuse(w, &Problem{http.StatusNotFound, "not_found", message})
	})
	files, _ := fs.Sub(static, "static") // which is embedded
	routes.Handle("/", http.FileServerFS(files))
	return s.guard(routes)
}

func (s *Server) endpoint(e *Endpoint, answers *cache) http.HandlerFunc {
	turns := make(chan struct{}, mostAtOnce)
	return func(w http.ResponseWriter, r *http.Request) {
		args, err := e.parse(r.URL.RawQuery)
		if err != nil {
			refuse(w, err)
			return
		}
		body, err := answers.get(r.Context(), e.Path+"?"+args.Encode(), func(ctx context.Context) ([]byte, error) {
			return s.answer(ctx, e, args, turns)
		})
		switch {
		case r.Context().Err() != nil: // nobody waits for it
		case err != nil:
			refuse(w, err)
		case args.csv():
			disposition := mime.FormatMediaType("attachment", map[string]string{"filename": e.fileName(args)})
			w.Header().Set("Content-Disposition", disposition)
			send(w, "text/csv; charset=utf-8", body)
		default:
			send(w, jsonType, body)
		}
	}
}

func (s *Server) answer(ctx context.Context, e *Endpoint, args Args, turns chan struct{}) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
		asOf := s.Now()
		answer, err := e.Answer(ctx, args)
		if err == nil {
			return e.render(args, answer, cmp.Or(answer.AsOf, asOf))
		}
		if ctx.Err() == nil {
			return nil, err
		}
	case <-ctx.Done():
	}
	message := fmt.Sprintf("there was no answer within %s; narrow the request, or raise --timeout", s.Timeout)
	return nil, &Problem{http.StatusGatewayTimeout, "timeout", message}
}

func send(w http.ResponseWriter, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // the caller may have gone
}

// Serve answers until ctx ends, and then for a moment those who have already asked.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: s.Handler(), MaxHeaderBytes: largestHeader,
		ReadTimeout: clientTimeout, WriteTimeout: s.Timeout + clientTimeout, IdleTimeout: 2 * time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}
