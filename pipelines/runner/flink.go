package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/graphx"
	jobpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/jobmanagement_v1"
	pipepb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/pipeline_v1"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/universal/extworker"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/universal/runnerlib"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/util/grpcx"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/structpb"

	"tallyline/io/notice"
)

// flink submits to Beam's Flink job server.
type flink struct {
	Options
	// stages says that the workers fetch their binary from the job server.
	stages bool
}

func newFlink(o Options) (Runner, error) {
	host, _, err := net.SplitHostPort(o.Flink.Endpoint)
	if err != nil {
		return nil, errors.New("--runner flink needs --endpoint HOST:PORT, the address of Beam's Flink job server")
	}
	f, usual := &flink{Options: o}, "DOCKER"
	if host == "localhost" || net.ParseIP(host).IsLoopback() {
		usual = "LOOPBACK"
	}
	f.Flink.EnvironmentType = strings.ToUpper(cmp.Or(o.Flink.EnvironmentType, usual))
	switch f.Flink.EnvironmentType {
	case "LOOPBACK":
	case "PROCESS":
		f.Flink.EnvironmentConfig, err = processConfig(o)
	case "DOCKER", "EXTERNAL":
		if o.TempLocation == "" {
			return nil, fmt.Errorf(
				"--environment_type %s needs --temp_location, a folder that this program and all workers share",
				f.Flink.EnvironmentType,
			)
		}
		if f.Flink.EnvironmentType == "EXTERNAL" && o.Flink.EnvironmentConfig == "" {
			return nil, errors.New(
				"--environment_type EXTERNAL needs --environment_config HOST:PORT, the address of the worker pool",
			)
		}
		f.stages = true
		f.WorkerBinary, err = staticWorker(o.WorkerBinary)
	default:
		err = fmt.Errorf("--environment_type %s is not one of LOOPBACK, PROCESS, DOCKER, EXTERNAL",
			o.Flink.EnvironmentType)
	}
	if err == nil && o.Live && o.Flink.CheckpointingInterval < 10 {
		err = errors.New("--checkpointing_interval is at least 10 milliseconds")
	}
	return f, err
}

// processConfig has Flink start this program, unless the options name another.
func processConfig(o Options) (_ string, err error) {
	if o.Flink.EnvironmentConfig != "" {
		return o.Flink.EnvironmentConfig, nil
	}
	command, err := workerPath(o.WorkerBinary)
	if err != nil {
		return "", err
	}
	config, err := json.Marshal(map[string]string{"command": command})
	return string(config), err
}

func (f *flink) Shards() int { return f.shardsFor(max(f.Parallelism, 1)) }

func (*flink) InProcess() bool { return false }

func (f *flink) Run(ctx context.Context, name string, p *beam.Pipeline) error {
	connection, err := grpcx.Dial(ctx, f.Flink.Endpoint, 15*time.Second)
	if err != nil {
		return fmt.Errorf("no job server answers at --endpoint %s; start Beam's Flink job server there",
			f.Flink.Endpoint)
	}
	defer connection.Close()
	urn := graphx.URNEnvExternal
	config := f.Flink.EnvironmentConfig
	switch f.Flink.EnvironmentType {
	case "LOOPBACK":
		workers, err := extworker.StartLoopback(context.WithoutCancel(ctx), 0)
		if err != nil {
			return fmt.Errorf("starting the workers: %w", err)
		}
		defer workers.Stop(ctx) //nolint:errcheck // it never fails
		config = workers.EnvironmentConfig(ctx)
	case "PROCESS":
		urn = graphx.URNEnvProcess
	case "DOCKER":
		urn = graphx.URNEnvDocker
		config = cmp.Or(config, core.DefaultDockerImage)
	}
	pipeline, err := marshal(ctx, p, urn, config)
	if err != nil {
		return err
	}
	hideRows(pipeline)
	name = cmp.Or(f.JobName, "tallyline") + "-" + name // by which it is cancelled, so no other job may have it
	client := withOptions{jobpb.NewJobServiceClient(connection), f.runnerOptions(name)}
	id, err := f.submit(ctx, client, name, pipeline)
	if err != nil {
		return fmt.Errorf("submitting to %s: %w", f.Flink.Endpoint, err)
	}
	if err = await(ctx, client, id); ctx.Err() != nil {
		f.cancel(context.WithoutCancel(ctx), name)
	}
	return err
}

func (f *flink) cancel(ctx context.Context, name string) {
	ctx, stop := context.WithTimeout(ctx, farewell)
	defer stop()
	if f.Flink.RestURL == "" {
		notice.Printf("Flink still has the job %s. Cancel it there, or next time add --flink_rest_url.", name)
	} else if err := CancelOnFlink(ctx, f.Flink.RestURL, name); err != nil {
		notice.Printf("Cannot cancel the Flink job %s, so do that by hand: %v", name, err)
	}
}

func (f *flink) submit(
	ctx context.Context, client jobpb.JobServiceClient, name string, pipeline *pipepb.Pipeline,
) (string, error) {
	binary := os.DevNull // the job server waits for one, even if no worker will fetch it
	if f.stages {
		binary = f.WorkerBinary
	}
	if err := errors.Join(runnerlib.UpdateGoEnvironmentWorker(binary, pipeline), lendFolder()); err != nil {
		return "", err
	}
	options := &runnerlib.JobOptions{Name: name, Experiments: f.Experiments, Parallelism: cmp.Or(f.Parallelism, -1)}
	preparation, artifacts, token, err := runnerlib.Prepare(ctx, client, pipeline, options)
	if err == nil {
		token, err = runnerlib.Stage(ctx, preparation, artifacts, binary, token)
	}
	if err != nil {
		return "", err
	}
	return runnerlib.Submit(ctx, client, preparation, token)
}

func (f *flink) runnerOptions(name string) map[string]string {
	// A run that ends is cheap to repeat, and should fail at once on a bad file.
	options := map[string]string{
		"job_name":                    name,
		"number_of_execution_retries": "0",
		"sdk_worker_parallelism":      strconv.Itoa(max(f.Flink.SDKWorkerParallelism, 1)),
	}
	if f.Live {
		maps.Copy(options, map[string]string{
			"checkpointing_interval":             strconv.FormatInt(f.Flink.CheckpointingInterval, 10),
			"finish_bundle_before_checkpointing": "true",
			"number_of_execution_retries":        "20",
			"execution_retry_delay":              "3000",
		})
	}
	maps.Copy(options, f.Flink.Other)
	return options
}

// withOptions adds the runner's own options to a job, for which Beam's Go SDK has no place.
type withOptions struct {
	jobpb.JobServiceClient
	options map[string]string
}

func (c withOptions) Prepare(
	ctx context.Context, request *jobpb.PrepareJobRequest, calls ...grpc.CallOption,
) (*jobpb.PrepareJobResponse, error) {
	for name, value := range c.options {
		request.PipelineOptions.Fields["beam:option:"+name+":v1"] = structpb.NewStringValue(value)
	}
	return c.JobServiceClient.Prepare(ctx, request, calls...)
}
