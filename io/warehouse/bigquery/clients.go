package bigquery

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	gcp "cloud.google.com/go/bigquery"
	"cloud.google.com/go/bigquery/storage/managedwriter"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"tallyline/io/notice"
)

// These variables name an emulator. If the first is set, all calls go there, without credentials.
const (
	restVariable = "BIGQUERY_EMULATOR_HOST"
	grpcVariable = "BIGQUERY_EMULATOR_GRPC_HOST"
)

// clients last as long as the process, since workers locate their warehouse anew for each append.
type clients struct {
	rest *gcp.Client
	// writeAPI connects when it is first needed, which is only in a live stream.
	writeAPI func() (*managedwriter.Client, error)

	confirmed sync.Map // the time at which each token was last seen to hold its lock

	mutex   sync.Mutex
	streams map[string]*managedwriter.ManagedStream // by table
}

type clientsKey struct{ project, rest, grpc string }

var (
	clientsMutex sync.Mutex
	allClients   = map[clientsKey]*clients{}
)

// connection is a dataset with the means to reach it.
type connection struct {
	*Dataset
	*clients
}

func (d *Dataset) connect() (connection, error) {
	key := clientsKey{d.project, os.Getenv(restVariable), os.Getenv(grpcVariable)}
	clientsMutex.Lock()
	defer clientsMutex.Unlock()
	if allClients[key] == nil {
		rest, err := gcp.NewClient(context.Background(), d.project, key.restOptions()...)
		if err != nil {
			return connection{}, fmt.Errorf("connecting to %s: %w; sign in with "+
				"'gcloud auth application-default login', or run as a service account", d, err)
		}
		allClients[key] = &clients{
			rest:     rest,
			writeAPI: sync.OnceValues(key.connectWriteAPI),
			streams:  map[string]*managedwriter.ManagedStream{},
		}
	}
	return connection{d, allClients[key]}, nil
}

func (k clientsKey) restOptions() []option.ClientOption {
	if k.rest == "" {
		return nil
	}
	endpoint := "http://" + strings.TrimPrefix(k.rest, "http://") + "/bigquery/v2/"
	return []option.ClientOption{option.WithEndpoint(endpoint), option.WithoutAuthentication()}
}

func (k clientsKey) connectWriteAPI() (*managedwriter.Client, error) {
	if k.rest == "" {
		return managedwriter.NewClient(context.Background(), k.project)
	}
	if k.grpc == "" {
		return nil, notice.Permanent(fmt.Errorf("%s is set, so a stream needs %s too: "+
			"the address of the emulator's Storage Write API", restVariable, grpcVariable))
	}
	return managedwriter.NewClient(context.Background(), k.project,
		option.WithEndpoint(k.grpc),
		option.WithoutAuthentication(),
		option.WithGRPCDialOption(grpc.WithTransportCredentials(insecure.NewCredentials())))
}

func (c connection) dataset() *gcp.Dataset { return c.rest.DatasetInProject(c.project, c.name) }

func (c connection) table(name string) *gcp.Table { return c.dataset().Table(name) }
