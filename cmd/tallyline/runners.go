package main

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tallyline/io/blob"
	"tallyline/pipelines/runner"
)

// beamFlags returns Beam's own flags, by the runner that takes them. Those under "" suit any.
func beamFlags(o *runner.Options) map[string]*pflag.FlagSet {
	all := new(pflag.FlagSet)
	flink := new(pflag.FlagSet)
	dataflow := new(pflag.FlagSet)
	all.IntVar(&o.Parallelism, "parallelism", 0,
		"spread the work over `N` slots on Flink, or about so many workers on Dataflow")
	all.StringVar(&o.TempLocation, "temp_location", "",
		"a `FOLDER`, local or gs://, that this program and all workers share")
	all.StringVar(&o.JobName, "job_name", "", "the job's `NAME` on Dataflow, and the start of it on Flink")
	all.StringVar(&o.WorkerBinary, "worker_binary", "",
		"the workers' `PROGRAM`, built with CGO_ENABLED=0 (default this one)")
	all.StringSliceVar(&o.Experiments, "experiments", nil, "the runner's experiments, as a `LIST` with commas")

	f := &o.Flink
	flink.StringVar(&f.Endpoint, "endpoint", "", "the `HOST:PORT` of Beam's Flink job server")
	flink.StringVar(&f.RestURL, "flink_rest_url", os.Getenv("FLINK_REST_URL"),
		"the `URL` of Flink's REST API, through which a stopped job is cancelled (default $FLINK_REST_URL)")
	flink.StringVar(&f.EnvironmentType, "environment_type", "",
		"the workers' `KIND`: LOOPBACK, PROCESS, DOCKER or EXTERNAL "+
			"(default LOOPBACK for a local endpoint, else DOCKER)")
	flink.StringVar(&f.EnvironmentConfig, "environment_config", "",
		"the image, the worker pool's address, or the process as JSON: `TEXT`")
	flink.IntVar(&f.SDKWorkerParallelism, "sdk_worker_parallelism", 1, "start `N` workers for each task manager")
	flink.Int64Var(&f.CheckpointingInterval, "checkpointing_interval", 30_000,
		"the `MILLISECONDS` between a live stream's checkpoints")
	flink.StringToStringVar(&f.Other, "flink_option", nil,
		"any other option of Beam's Flink runner, as `NAME=VALUE`; the flag can repeat")

	d := &o.Dataflow
	dataflow.StringVar(&d.Project, "project", "", "the Google Cloud `PROJECT` that runs the job")
	dataflow.StringVar(&d.Region, "region", "", "the job's `REGION`")
	dataflow.StringVar(&d.StagingLocation, "staging_location", "",
		"the gs:// `FOLDER` for the worker binary (default --temp_location)")
	dataflow.StringVar(&d.ServiceAccountEmail, "service_account_email", "", "the workers' `ACCOUNT`")
	dataflow.Int64Var(&d.NumWorkers, "num_workers", 0, "start with `N` workers")
	dataflow.Int64Var(&d.MaxNumWorkers, "max_num_workers", 0, "scale up to `N` workers")
	dataflow.StringVar(&d.Algorithm, "autoscaling_algorithm", "", "the `ALGORITHM`: NONE or THROUGHPUT_BASED")
	dataflow.StringVar(&d.MachineType, "worker_machine_type", "", "the workers' machine `TYPE`")
	dataflow.StringVar(&d.MachineType, "machine_type", "", "another name for the workers' machine `TYPE`")
	dataflow.Int64Var(&d.WorkerHarnessThreads, "number_of_worker_harness_threads", 0,
		"run `N` bundles at once on each worker")
	dataflow.Int64Var(&d.DiskSizeGb, "disk_size_gb", 0, "each worker's disk, in `GB`")
	dataflow.StringVar(&d.DiskType, "disk_type", "", "the `TYPE` of the workers' disks")
	dataflow.StringVar(&d.WorkerRegion, "worker_region", "", "the workers' `REGION`")
	dataflow.StringVar(&d.WorkerZone, "worker_zone", "", "the workers' `ZONE`")
	dataflow.StringVar(&d.Network, "network", "", "the workers' `NETWORK`")
	dataflow.StringVar(&d.Subnetwork, "subnetwork", "", "the workers' `SUBNETWORK`")
	dataflow.BoolVar(&d.NoUsePublicIPs, "no_use_public_ips", false, "give the workers private addresses only")
	dataflow.StringVar(&d.KmsKey, "dataflow_kms_key", "", "the `KEY` that encrypts the job's state")
	dataflow.StringVar(&d.FlexRSGoal, "flexrs_goal", "", "a backfill's `GOAL` for flexible scheduling")
	dataflow.StringSliceVar(&d.DataflowServiceOptions, "dataflow_service_options", nil,
		"the service's options, as a `LIST` with commas")
	dataflow.StringVar(&d.LabelsJSON, "labels", "", "the job's labels, as a `JSON` object")
	dataflow.StringVar(&d.ContainerImage, "sdk_container_image", "", "the workers' `IMAGE` (default Beam's own for Go)")
	dataflow.BoolVar(&d.Update, "update", false, "take over the state of the running stream of --job_name")
	dataflow.StringVar(&d.TemplateLocation, "template_location", "",
		"write a stream's job to this `FILE` and exit, as Flex Templates do")
	dataflow.StringVar(&d.Endpoint, "dataflow_endpoint", "",
		"the `URL` of the Dataflow API; one with http:// gets no credentials")
	return map[string]*pflag.FlagSet{"": all, "flink": flink, "dataflow": dataflow}
}

// addBeamFlags keeps a command's help short: all but the first that one needs are in a topic of their own.
func addBeamFlags(cmd *cobra.Command, o *runner.Options) {
	shown := []string{"endpoint", "parallelism", "project", "region", "temp_location"}
	for _, flags := range beamFlags(o) {
		flags.VisitAll(func(f *pflag.Flag) {
			f.Hidden = !slices.Contains(shown, f.Name)
			cmd.Flags().AddFlag(f)
		})
	}
}

func newRunnersTopic() *cobra.Command {
	flags := beamFlags(new(runner.Options))
	return &cobra.Command{
		Use:   "runners",
		Short: "Beam's flags, for Flink and Dataflow",
		Long: `Every command that runs a pipeline takes these flags. It waits for its job, and publishes the result.

  tallyline backfill --input events/ --runner flink --endpoint localhost:8099 --parallelism 4
  tallyline backfill --input gs://B/archive --warehouse bigquery://P/usage \
    --runner dataflow --project P --region R --temp_location gs://B/temp

Flink and Dataflow:
` + flags[""].FlagUsagesWrapped(120) +
			"\nFlink:\n" + flags["flink"].FlagUsagesWrapped(120) +
			"\nDataflow:\n" + flags["dataflow"].FlagUsagesWrapped(120),
	}
}

// chooseRunner refuses the flags of other runners, which suggest that the job would not run where it was meant to.
func (f *pipelineFlags) chooseRunner(cmd *cobra.Command) (_ runner.Runner, err error) {
	kind := runner.Kind(f.runner)
	if kind == "dataflow" && f.beam.Dataflow.StagingLocation != "" {
		f.beam.TempLocation = cmp.Or(f.beam.TempLocation, blob.Join(f.beam.Dataflow.StagingLocation, "tmp"))
	}
	for _, own := range [][2]string{
		{"endpoint", "flink"}, {"region", "dataflow"}, {"update", "dataflow"}, {"template_location", "dataflow"},
	} {
		if cmd.Flags().Changed(own[0]) && kind != own[1] {
			return nil, wrongCall("--%s is for --runner %s", own[0], own[1])
		}
	}
	if temp := f.beam.TempLocation; strings.Contains(temp, "://") && !blob.IsRemote(temp) {
		return nil, wrongCall("--temp_location %s is neither local nor in gs://", temp)
	}
	chosen, err := runner.New(f.runner, f.beam)
	if err != nil {
		return nil, callError{err}
	}
	return chosen, nil
}

// withImpliedCommand adds the command to the flags with which a Flex Template starts the program.
func withImpliedCommand(args []string) []string {
	template := slices.ContainsFunc(args,
		func(arg string) bool { return strings.HasPrefix(arg, "--template_location=") })
	if template && strings.HasPrefix(args[0], "--") {
		return append([]string{"stream"}, args...)
	}
	return args
}

// checkReach refuses local paths that Dataflow's workers would have to open.
func (f *pipelineFlags) checkReach(cmd *cobra.Command) error {
	// An endpoint of another's making may well run its workers here.
	if runner.Kind(f.runner) != "dataflow" || f.beam.Dataflow.Endpoint != "" {
		return nil
	}
	paths := cmd.Flags().Args()
	for _, name := range []string{"input", "replay"} {
		given, _ := cmd.Flags().GetStringArray(name) // none, if the command lacks the flag
		paths = append(paths, given...)
	}
	if archive, _ := cmd.Flags().GetString("archive"); archive != "" {
		paths = append(paths, archive)
	}
	if local := slices.IndexFunc(paths, func(path string) bool { return !blob.IsRemote(path) }); local >= 0 {
		return wrongCall("Dataflow's workers cannot open %s; use a path in gs://", paths[local])
	}
	if f.beam.Live && !strings.Contains(f.warehouse, "://") {
		return wrongCall(
			"a stream's workers on Dataflow cannot write to the folder %s; use --warehouse bigquery://PROJECT/DATASET",
			f.warehouse,
		)
	}
	return nil
}
