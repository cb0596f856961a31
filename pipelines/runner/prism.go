package runner

import (
	"context"
	"fmt"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/graphx"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/harness"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/util/hooks"
	jobpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/jobmanagement_v1"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/universal/extworker"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/universal/runnerlib"

	"tallyline/schemas/job"
)

// Prism is Beam's local runner, within this process.
type Prism struct{}

// Shards implements Runner. Prism runs one bundle of a step at a time, and the steps use all cores
// themselves.
func (Prism) Shards() int { return 1 }

// InProcess implements Runner.
func (Prism) InProcess() bool { return true }

var prismServer = sync.OnceValues(func() (jobpb.JobServiceClient, error) {
	// Workers share this process and its log. The hook would send that through the job's service.
	hooks.DisableHook(harness.DefaultRemoteLoggingHook)
	return prism.CreateJobServer(context.Background(), prism.Options{})
})

// Run implements Runner. It does what beam.Run would, but leaves no file behind for a worker binary
// that is never used, and never takes a cancelled job for a finished one.
func (Prism) Run(ctx context.Context, name string, p *beam.Pipeline) error {
	client, err := prismServer()
	if err != nil {
		return fmt.Errorf("starting Prism: %w", err)
	}
	workers, err := extworker.StartLoopback(context.WithoutCancel(ctx), 0)
	if err != nil {
		return fmt.Errorf("starting the workers: %w", err)
	}
	defer workers.Stop(ctx) //nolint:errcheck // it never fails
	pipeline, err := marshal(ctx, p, graphx.URNEnvExternal, workers.EnvironmentConfig(ctx))
	if err != nil {
		return err
	}
	options := &runnerlib.JobOptions{Name: name, Loopback: true, Experiments: []string{"prism_disable_sdf_split"}}
	preparation, _, token, err := runnerlib.Prepare(ctx, client, pipeline, options)
	if err != nil {
		return err
	}
	id, err := runnerlib.Submit(ctx, client, preparation, token)
	if err != nil {
		return err
	}
	return await(ctx, client, id)
}

func await(ctx context.Context, client jobpb.JobServiceClient, id string) error {
	err := runnerlib.WaitForCompletion(ctx, client, id)
	if ctx.Err() != nil {
		parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
		defer cancel()
		_, _ = client.Cancel(parting, &jobpb.CancelJobRequest{JobId: id}) // it may have ended
		return context.Cause(ctx)
	}
	if err != nil {
		return job.Cause(err)
	}
	state, err := client.GetState(ctx, &jobpb.GetJobStateRequest{JobId: id})
	if err == nil && state.GetState() != jobpb.JobState_DONE {
		err = fmt.Errorf("the job ended as %s", state.GetState())
	}
	return err
}
