//go:build integration

package integration

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/graphx"
	fnpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/fnexecution_v1"
	jobpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/jobmanagement_v1"
	pipepb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/pipeline_v1"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/universal/runnerlib"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/util/grpcx"
	df "google.golang.org/api/dataflow/v1b3"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"tallyline/io/blob"
	"tallyline/pipelines/runner"
)

const jobsPath = "/v1b3/projects/test-project/locations/test-region/jobs"

// fakeDataflow answers the few calls of the Dataflow API that the program makes.
type fakeDataflow struct {
	*site
	url, temp string
	// started is called, in a goroutine of its own, for each new job. ctx ends with the job.
	started func(ctx context.Context, j *fakeJob)

	mutex   sync.Mutex
	jobs    []*fakeJob
	running sync.WaitGroup
}

type fakeJob struct {
	df.Job
	failure string
	end     context.CancelFunc
}

// onDataflow makes the site's commands submit to a fake.
func (s *site) onDataflow(started func(*fakeDataflow, context.Context, *fakeJob)) *fakeDataflow {
	f := &fakeDataflow{site: s, temp: newBucketFolder()}
	f.started = func(ctx context.Context, j *fakeJob) { started(f, ctx, j) }
	const jobs = " " + jobsPath
	routes := http.NewServeMux()
	routes.HandleFunc("POST"+jobs, answer(f, f.create))
	routes.HandleFunc("GET"+jobs, answer(f, func(*http.Request) (found df.ListJobsResponse, _ int) {
		for _, j := range f.jobs {
			if j.CurrentState == "JOB_STATE_RUNNING" {
				found.Jobs = append(found.Jobs, &j.Job)
			}
		}
		return found, http.StatusOK
	}))
	routes.HandleFunc("GET"+jobs+"/{id}",
		answer(f, func(r *http.Request) (df.Job, int) { return f.find(r.PathValue("id")).Job, http.StatusOK }))
	routes.HandleFunc("GET"+jobs+"/{id}/messages", answer(f, func(r *http.Request) (df.ListJobMessagesResponse, int) {
		return df.ListJobMessagesResponse{
			JobMessages: []*df.JobMessage{{MessageText: f.find(r.PathValue("id")).failure}},
		}, http.StatusOK
	}))
	routes.HandleFunc("PUT"+jobs+"/{id}", answer(f, func(r *http.Request) (change df.Job, _ int) {
		if json.NewDecoder(r.Body).Decode(&change) != nil {
			return change, http.StatusBadRequest
		}
		f.find(r.PathValue("id")).finish(change.RequestedState, "")
		return change, http.StatusOK
	}))
	server := httptest.NewServer(routes)
	f.url = server.URL
	s.Cleanup(func() {
		server.Close()
		f.running.Wait()
	})
	s.runner = []string{
		"--runner", "DataflowRunner", "--project", "test-project", "--region", "test-region", "--temp_location", f.temp,
		"--dataflow_endpoint", server.URL, "--worker_binary", s.worker(), "--parallelism", "2",
	}
	return f
}

func answer[T json.Marshaler](f *fakeDataflow, handle func(*http.Request) (T, int)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		body, status := handle(r)
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body) // the caller may have been killed
	}
}

func (f *fakeDataflow) find(id string) *fakeJob {
	return f.jobs[slices.IndexFunc(f.jobs, func(j *fakeJob) bool { return j.Id == id })]
}

func (f *fakeDataflow) create(r *http.Request) (df.Job, int) {
	j := new(fakeJob)
	if json.NewDecoder(r.Body).Decode(&j.Job) != nil {
		return df.Job{}, http.StatusBadRequest
	}
	for _, other := range f.jobs {
		if other.Id == j.ReplaceJobId {
			other.finish("JOB_STATE_UPDATED", "")
		} else if other.Name == j.Name && other.CurrentState == "JOB_STATE_RUNNING" {
			return df.Job{}, http.StatusConflict
		}
	}
	ctx, end := context.WithCancel(f.Context())
	j.Id = fmt.Sprint("job-", len(f.jobs))
	j.CurrentState = "JOB_STATE_RUNNING"
	j.end = end
	f.jobs = append(f.jobs, j)
	f.running.Go(func() { f.started(ctx, j) })
	return j.Job, http.StatusOK
}

func (j *fakeJob) finish(state, failure string) {
	j.end()
	if j.CurrentState == "JOB_STATE_RUNNING" {
		j.CurrentState, j.failure = state, failure
	}
}

func (f *fakeDataflow) finish(j *fakeJob, state, failure string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	j.finish(state, failure)
}

// job waits for the job with a number, counted from zero.
func (f *fakeDataflow) job(number int) (j *fakeJob) {
	f.until("a job is submitted", func() bool {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		if number < len(f.jobs) {
			j = f.jobs[number]
		}
		return j != nil
	})
	return j
}

func fetchStaged(url, digest string) ([]byte, error) {
	content, err := blob.ReadFile(url)
	if err == nil && fmt.Sprintf("%x", sha256.Sum256(content)) != digest {
		err = fmt.Errorf("%s does not have the digest %s", url, digest)
	}
	return content, err
}

func pipelineOf(j *df.Job) (*pipepb.Pipeline, error) {
	var sdk struct {
		Options struct{ PipelineURL, PipelineProtoHash string }
	}
	if err := json.Unmarshal(j.Environment.SdkPipelineOptions, &sdk); err != nil {
		return nil, err
	}
	model, err := fetchStaged(sdk.Options.PipelineURL, sdk.Options.PipelineProtoHash)
	pipeline := new(pipepb.Pipeline)
	return pipeline, errors.Join(err, proto.Unmarshal(model, pipeline))
}

// execute runs a job from nothing but what was staged, on Flink in place of Dataflow's engine.
func (f *fakeDataflow) execute(ctx context.Context, j *fakeJob) {
	if err := f.runOnFlink(ctx, &j.Job); err != nil {
		f.finish(j, "JOB_STATE_FAILED", err.Error())
	}
	f.finish(j, "JOB_STATE_DONE", "")
}

func (f *fakeDataflow) runOnFlink(ctx context.Context, j *df.Job) error {
	pipeline, err := pipelineOf(j)
	if err = errors.Join(err, clearFlink(ctx)); err != nil {
		return err
	}
	environment := pipeline.GetComponents().GetEnvironments()["go"]
	staged := new(pipepb.ArtifactUrlPayload)
	if err := proto.Unmarshal(environment.GetDependencies()[0].GetTypePayload(), staged); err != nil {
		return err
	}
	binary, err := fetchStaged(staged.GetUrl(), staged.GetSha256())
	pool := &workerPool{ctx: f.Context(), binary: filepath.Join(f.dir, j.Id)}
	if err = errors.Join(err, os.WriteFile(pool.binary, binary, 0o777)); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	fnpb.RegisterBeamFnExternalWorkerPoolServer(server, pool)
	go server.Serve(listener) //nolint:errcheck // it ends when it is stopped
	defer server.Stop()
	environment.Urn = graphx.URNEnvExternal
	environment.Payload, err = proto.Marshal(
		&pipepb.ExternalPayload{Endpoint: &pipepb.ApiServiceDescriptor{Url: listener.Addr().String()}},
	)
	if err = errors.Join(err, runnerlib.UpdateGoEnvironmentWorker(os.DevNull, pipeline)); err != nil {
		return err
	}
	options := map[string]string{"job_name": j.Name, "parallelism": "2", "number_of_execution_retries": "0"}
	if j.Type == "JOB_TYPE_STREAMING" {
		options["checkpointing_interval"] = "5000"
	}
	if err = submitToFlink(ctx, pipeline, options); ctx.Err() != nil {
		return runner.CancelOnFlink(context.WithoutCancel(ctx), os.Getenv("FLINK_REST_URL"), j.Name)
	}
	return err
}

func submitToFlink(ctx context.Context, pipeline *pipepb.Pipeline, options map[string]string) error {
	connection, err := grpcx.Dial(ctx, os.Getenv("FLINK_JOB_ENDPOINT"), time.Minute)
	if err != nil {
		return err
	}
	defer connection.Close()
	client := jobpb.NewJobServiceClient(connection)
	fields := map[string]*structpb.Value{}
	for name, value := range options {
		fields["beam:option:"+name+":v1"] = structpb.NewStringValue(value)
	}
	prepared, err := client.Prepare(
		ctx,
		&jobpb.PrepareJobRequest{
			Pipeline:        pipeline,
			JobName:         "fake",
			PipelineOptions: &structpb.Struct{Fields: fields},
		},
	)
	if err != nil {
		return err
	}
	token, err := runnerlib.Stage(ctx, prepared.GetPreparationId(),
		prepared.GetArtifactStagingEndpoint().GetUrl(), os.DevNull, prepared.GetStagingSessionToken())
	if err != nil {
		return err
	}
	id, err := runnerlib.Submit(ctx, client, prepared.GetPreparationId(), token)
	if err != nil {
		return err
	}
	return runnerlib.WaitForCompletion(ctx, client, id)
}

// workerPool starts workers with the arguments that the boot program of Beam's containers gives.
type workerPool struct {
	fnpb.UnimplementedBeamFnExternalWorkerPoolServer
	ctx    context.Context
	binary string
}

func (p *workerPool) StartWorker(_ context.Context, r *fnpb.StartWorkerRequest) (*fnpb.StartWorkerResponse, error) {
	worker := exec.CommandContext(p.ctx, p.binary, "--worker=true", "--id="+r.GetWorkerId(), "--semi_persist_dir=/tmp",
		"--logging_endpoint="+r.GetLoggingEndpoint().GetUrl(), "--control_endpoint="+r.GetControlEndpoint().GetUrl())
	worker.Dir = "/"
	if err := worker.Start(); err != nil {
		return nil, err
	}
	go worker.Wait() //nolint:errcheck // it is killed when the test ends
	return new(fnpb.StartWorkerResponse), nil
}

func (*workerPool) StopWorker(context.Context, *fnpb.StopWorkerRequest) (*fnpb.StopWorkerResponse, error) {
	return new(fnpb.StopWorkerResponse), nil
}
