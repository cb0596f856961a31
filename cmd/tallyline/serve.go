package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"tallyline/internal/api"
	"tallyline/internal/query"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/bigquery"
	"tallyline/io/web"
	"tallyline/schemas/config"
)

const (
	// tokenVariable is no flag, because other users of a machine can read a command line.
	tokenVariable  = "TALLYLINE_TOKEN"
	defaultAddress = "127.0.0.1:8080"
	quickRefresh   = 5 * time.Second
)

// serveFlags have their defaults from newServeFlags.
type serveFlags struct {
	config, warehouse, address, tokenFile string
	hosts                                 []string
	timeout, cache                        time.Duration
	bytesPerQuery, bytesPerDay            string
}

func newServeFlags() *serveFlags {
	return &serveFlags{
		address:       defaultAddress,
		timeout:       30 * time.Second,
		cache:         5 * time.Minute,
		bytesPerQuery: "2GiB",
		bytesPerDay:   "50GiB",
	}
}

func newServe() *cobra.Command {
	f := newServeFlags()
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the dashboard and a read-only JSON API",
		Long: `Serve shows the warehouse in a browser, and answers programs under /api/v1/, until Ctrl-C or SIGTERM.
/api/v1/openapi.json describes the API. It reads its config when it starts, and the warehouse may come later.

On any address but loopback it needs a token, from $` + tokenVariable + ` or --token-file. Programs send that as a
bearer token, and people as the password. It speaks plain HTTP, so put a proxy with TLS before it.`,
		Example: `  tallyline serve
  curl 'http://127.0.0.1:8080/api/v1/usage?meter=api_calls&last=60m'
  tallyline serve --listen :8080 --token-file token --allow-host usage.example.com`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			server, err := f.open()
			if err != nil {
				return err
			}
			say(cmd.OutOrStdout(), "The dashboard is at %s", server.url())
			return server.run(cmd.Context())
		},
	}
	addConfigFlag(cmd, &f.config)
	addWarehouseFlag(cmd, &f.warehouse)
	flags := cmd.Flags()
	flags.StringVar(&f.address, "listen", f.address, "the `ADDRESS` to listen on; port 0 takes a free one")
	flags.StringVar(&f.tokenFile, "token-file", "", "the `FILE` with the token that every request must have")
	flags.StringArrayVar(&f.hosts, "allow-host", nil,
		"a host `NAME` by which the server is reached; the flag can repeat")
	flags.DurationVar(&f.timeout, "timeout", f.timeout, "how long one answer may take")
	flags.DurationVar(&f.cache, "bigquery-cache", f.cache, "how long an answer from BigQuery is given again")
	flags.StringVar(&f.bytesPerQuery, "bigquery-query-bytes", f.bytesPerQuery, "the `SIZE` that one query may bill")
	flags.StringVar(&f.bytesPerDay, "bigquery-daily-bytes", f.bytesPerDay,
		"the `SIZE` that all queries of a UTC day may bill")
	return cmd
}

// openServer listens, but does not answer yet.
type openServer struct {
	web      web.Server
	site     *api.Site
	listener net.Listener
}

func (f *serveFlags) open() (_ *openServer, err error) {
	s := &openServer{web: web.Server{Timeout: f.timeout, Now: time.Now}}
	if f.timeout <= 0 || f.cache < 0 {
		return nil, wrongCall("--timeout is above zero, and --bigquery-cache is not below it")
	}
	if s.web.Access, err = f.access(); err != nil {
		return nil, err
	}
	c, err := config.Load(f.config)
	if err != nil {
		if c, err = config.WithoutMeters(err); err != nil { // settlement needs none
			return nil, err
		}
	}
	house, err := openWarehouse(f.warehouse)
	if err != nil {
		return nil, err
	}
	s.site = &api.Site{Config: c, Warehouse: f.warehouse, Refresh: quickRefresh, Timeout: f.timeout}
	if err := f.capCost(s, house); err != nil {
		return nil, err
	}
	if s.listener, err = net.Listen("tcp", f.address); err != nil {
		return nil, fmt.Errorf("%w; give --listen another address", err)
	}
	s.site.Answers = query.New(c, house, query.Options{})
	s.web.Endpoints = s.site.Endpoints()
	return s, nil
}

func (f *serveFlags) access() (web.Access, error) {
	access := web.Access{Token: strings.TrimSpace(os.Getenv(tokenVariable)), Hosts: f.hosts}
	if f.tokenFile != "" {
		text, err := os.ReadFile(f.tokenFile)
		access.Token = strings.TrimSpace(string(text))
		if err != nil || access.Token == "" {
			return access, wrongCall("--token-file: %w", cmp.Or(err, fmt.Errorf("%s is empty", f.tokenFile)))
		}
	}
	err := access.Check(f.address)
	if errors.Is(err, web.ErrToken) {
		return access, wrongCall("%w; put one in $%s or in a --token-file, as from: openssl rand -hex 16",
			err, tokenVariable)
	} else if err != nil {
		return access, wrongCall("%w", err)
	}
	return access, nil
}

// capCost leaves a local warehouse alone, whose answers are free and always fresh.
func (f *serveFlags) capCost(s *openServer, house warehouse.Warehouse) error {
	perQuery, queryErr := humanize.ParseBytes(f.bytesPerQuery)
	perDay, dayErr := humanize.ParseBytes(f.bytesPerDay)
	if queryErr != nil || dayErr != nil || min(int64(perQuery), int64(perDay)) < bigquery.LeastBilled {
		return wrongCall("--bigquery-query-bytes and --bigquery-daily-bytes are sizes of at least 10MiB, such as 2GiB")
	}
	if dataset, billed := house.(*bigquery.Dataset); billed {
		dataset.Budget(int64(perQuery), int64(perDay))
		s.web.Cache = f.cache
		s.site.Refresh = max(f.cache, quickRefresh)
		s.site.Billed = true
	}
	return nil
}

func (s *openServer) url() string {
	address := *s.listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}

func (s *openServer) run(ctx context.Context) error {
	return errors.Join(s.web.Serve(ctx, s.listener), s.site.Answers.Close())
}
