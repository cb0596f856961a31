package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/graphx"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/util/hooks"
	pipepb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/pipeline_v1"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/dataflow/dataflowlib"
	df "google.golang.org/api/dataflow/v1b3"
	"google.golang.org/protobuf/proto"

	"tallyline/io/blob"
)

// DataflowOptions are those that only Dataflow takes.
type DataflowOptions struct {
	dataflowlib.JobOptions
	Endpoint        string
	StagingLocation string
	LabelsJSON      string
}

// dataflow submits to Google Cloud Dataflow. Unlike Beam's own runner it reads no global flags, needs
// no right to see or make buckets, cancels its job, and never takes a cancelled job for a finished one.
type dataflow struct {
	Options
	warehouse string // the label of a live stream's
}

func newDataflow(o Options) (_ Runner, err error) {
	d := &o.Dataflow
	d.StagingLocation = cmp.Or(d.StagingLocation, o.TempLocation)
	switch {
	case d.Project == "" || d.Region == "":
		return nil, errors.New("--runner dataflow needs --project and --region")
	case !blob.IsRemote(o.TempLocation) || !blob.IsRemote(d.StagingLocation):
		return nil, errors.New(
			"--runner dataflow needs --temp_location gs://BUCKET/FOLDER, and any --staging_location in gs:// too",
		)
	case !o.Live && (d.Update || d.TemplateLocation != ""):
		return nil, errors.New(
			"--update and --template_location are for stream --subscription; " +
				"other runs are published by the program that waits for them",
		)
	case d.Update && o.JobName == "":
		return nil, errors.New("--update needs the --job_name of the running job")
	case !slices.Contains([]string{"", "NONE", "THROUGHPUT_BASED"}, d.Algorithm):
		return nil, fmt.Errorf("--autoscaling_algorithm %s is not one of NONE, THROUGHPUT_BASED", d.Algorithm)
	case d.LabelsJSON != "" && json.Unmarshal([]byte(d.LabelsJSON), &d.Labels) != nil:
		return nil, fmt.Errorf(`--labels %s is not a JSON object of texts, such as {"team":"billing"}`, d.LabelsJSON)
	}
	d.ContainerImage = cmp.Or(d.ContainerImage, "gcr.io/cloud-dataflow/v1beta3/beam_go_sdk:"+core.SdkVersion)
	o.WorkerBinary, err = staticWorker(o.WorkerBinary)
	return &dataflow{Options: o}, err
}

// Shards does not follow the number of workers, which may change within a job or by an update.
func (d *dataflow) Shards() int { return d.shardsFor(cmp.Or(d.Parallelism, 4)) }

func (*dataflow) InProcess() bool { return false }

func (d *dataflow) Run(ctx context.Context, name string, p *beam.Pipeline) error {
	request, err := d.stage(ctx, cmp.Or(d.JobName, "tallyline-"+name), p)
	if err != nil {
		return fmt.Errorf("staging the job: %w", err)
	}
	d.label(request, name)
	if template := d.Dataflow.TemplateLocation; template != "" {
		text, err := request.MarshalJSON()
		if err != nil {
			return err
		}
		return blob.At(template).Put(template, text)
	}
	submitted, err := submitJob(ctx, &d.Dataflow, request)
	if err != nil {
		return fmt.Errorf("submitting %s to Dataflow: %w", request.Name, err)
	}
	if d.warehouse != "" {
		submitted.cancelOrphans(ctx, request)
	}
	return submitted.await(ctx)
}

// stage uploads the worker binary and the pipeline, and returns the job that names them.
func (d *dataflow) stage(ctx context.Context, name string, p *beam.Pipeline) (*df.Job, error) {
	o := d.Dataflow.JobOptions
	pipeline, err := marshal(ctx, p, graphx.URNEnvDocker, o.ContainerImage)
	if err != nil {
		return nil, err
	}
	hideRows(pipeline)
	binary, err := os.ReadFile(d.WorkerBinary)
	if err != nil {
		return nil, err
	}
	// A job fetches these for as long as it runs, so they are not among the run's temporary files.
	folder := blob.Join(d.Dataflow.StagingLocation, "staged", name+"-"+strings.ToLower(rand.Text()[:8]))
	workerURL := blob.Join(folder, "worker")
	modelURL := blob.Join(folder, "model")
	o.WorkerHash = digest(binary)
	artifact, err := proto.Marshal(&pipepb.ArtifactUrlPayload{Url: workerURL, Sha256: o.WorkerHash})
	err = errors.Join(err, graphx.UpdateDefaultEnvWorkerType(graphx.URNArtifactURLType, artifact, pipeline))
	if err != nil {
		return nil, err
	}
	model, err := proto.Marshal(pipeline)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(blob.At(folder).Put(workerURL, binary), blob.At(folder).Put(modelURL, model)); err != nil {
		return nil, err
	}
	hooks.SerializeHooksToOptions()
	o.Name = name
	o.TempLocation = d.TempLocation
	o.Options = beam.PipelineOptions.Export()
	o.Streaming = unbounded(pipeline)
	o.Experiments = slices.Concat(
		d.Experiments,
		[]string{"beam_fn_api", "use_runner_v2", "use_unified_worker", "use_portable_job_submission"},
	)
	if o.Streaming {
		o.Experiments = append(o.Experiments, "enable_streaming_engine", "enable_windmill_service")
	}
	request, err := dataflowlib.Translate(ctx, pipeline, &o, workerURL, modelURL, digest(model))
	if err == nil {
		request.ClientRequestId = rand.Text() // so that a repeated request starts no second job
	}
	return request, err
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func unbounded(pipeline *pipepb.Pipeline) bool {
	for _, collection := range pipeline.GetComponents().GetPcollections() {
		if collection.GetIsBounded() == pipepb.IsBounded_UNBOUNDED {
			return true
		}
	}
	return false
}
