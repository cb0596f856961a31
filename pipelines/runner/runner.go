// Package runner submits pipelines to a Beam runner, and is the worker that a runner starts.
package runner

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/graphx"
	pipepb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/pipeline_v1"
)

// Runner runs pipelines.
type Runner interface {
	// Shards returns the number of keys over which a job should spread its work.
	Shards() int
	// InProcess reports whether the runner and all steps run within this process.
	InProcess() bool
	// Run returns when the pipeline has ended. If ctx ends first, it cancels the pipeline.
	Run(ctx context.Context, name string, p *beam.Pipeline) error
}

// Successor is a Runner that can find the jobs which earlier streams have left running.
type Successor interface {
	// Succeeding returns a runner for a live stream into a warehouse, whose job ends those of the
	// warehouse's earlier runs. The names of runs must sort in their order.
	Succeeding(warehouse string) Runner
}

// Options are Beam's pipeline options, each named after its flag.
type Options struct {
	// Live says that the job streams until it is stopped.
	Live bool

	JobName      string
	Parallelism  int
	TempLocation string
	WorkerBinary string
	Experiments  []string

	Flink    FlinkOptions
	Dataflow DataflowOptions
}

// FlinkOptions are those that only a job server takes.
type FlinkOptions struct {
	Endpoint              string
	RestURL               string
	EnvironmentType       string
	EnvironmentConfig     string
	SDKWorkerParallelism  int
	CheckpointingInterval int64 // in milliseconds
	// Other holds any further options of the runner, by their names in snake case.
	Other map[string]string
}

// New returns the runner of a name. An error is a mistake in the options.
func New(name string, o Options) (Runner, error) {
	if o.Parallelism < 0 || o.Parallelism > maxShards {
		return nil, fmt.Errorf("--parallelism is from 1 to %d, not %d", maxShards, o.Parallelism)
	}
	switch Kind(name) {
	case "prism":
		return Prism{}, nil
	case "flink":
		return newFlink(o)
	case "dataflow":
		return newDataflow(o)
	}
	return nil, fmt.Errorf("--runner %s is not one of prism, direct, flink, dataflow", name)
}

// Kind returns the one name of a runner that Beam knows by several.
func Kind(name string) string {
	name = strings.TrimSuffix(strings.ToLower(name), "runner")
	if name == "direct" {
		return "prism"
	}
	return name
}

const maxShards = 4096

// shardsFor gives each worker two keys, since a runner places keys by their hash, and so unevenly.
// A live stream gets one: each of its shards sends to every other in each tick, however little comes.
func (o *Options) shardsFor(workers int) int {
	if o.Live {
		return workers
	}
	return min(2*workers, maxShards)
}

// farewell is how long a runner may take to hear that its job is cancelled.
const farewell = 30 * time.Second

// marshal returns a pipeline as runners take it, with all steps in one environment.
func marshal(ctx context.Context, p *beam.Pipeline, environmentURN, config string) (*pipepb.Pipeline, error) {
	edges, _, err := p.Build()
	if err != nil {
		return nil, err
	}
	environment, err := graphx.CreateEnvironment(ctx, environmentURN, func(context.Context) string { return config })
	if err != nil {
		return nil, err
	}
	return graphx.Marshal(edges, &graphx.Options{Environment: environment})
}

// hideRows makes structs opaque to the runner. Flink would decode and encode them again with Java's
// coder for rows, which fails on some that Go has written.
func hideRows(pipeline *pipepb.Pipeline) {
	coders := pipeline.GetComponents().GetCoders()
	for id, coder := range maps.Clone(coders) {
		if coder.GetSpec().GetUrn() == "beam:coder:row:v1" {
			coders[id+"_row"] = coder
			coders[id] = &pipepb.Coder{
				Spec:              &pipepb.FunctionSpec{Urn: "beam:coder:length_prefix:v1"},
				ComponentCoderIds: []string{id + "_row"},
			}
		}
	}
}
