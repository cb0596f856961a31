package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"tallyline/io/blob"
	"tallyline/io/geoip"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/locate"

	"tallyline/internal/run"
	"tallyline/pipelines/runner"
	"tallyline/schemas/config"
)

func addConfigFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "config", "tallyline.yaml", "the config `FILE`")
}

func addWarehouseFlag(cmd *cobra.Command, location *string) {
	cmd.Flags().StringVar(location, "warehouse", "tallyline-warehouse", "a `FOLDER`, or bigquery://PROJECT/DATASET")
}

func openWarehouse(location string) (warehouse.Warehouse, error) {
	house, err := locate.Warehouse(location)
	if err != nil {
		return nil, wrongCall("--warehouse %w", err)
	}
	return house, nil
}

// pipelineFlags are those of every command that runs a pipeline.
type pipelineFlags struct {
	config, warehouse, runner string
	json, verbose             bool
	beam                      runner.Options
}

func (f *pipelineFlags) addTo(cmd *cobra.Command) {
	addConfigFlag(cmd, &f.config)
	addWarehouseFlag(cmd, &f.warehouse)
	cmd.Flags().StringVar(&f.runner, "runner", "prism",
		"the Beam `RUNNER`: prism, flink or dataflow; 'tallyline help runners' has all their flags")
	addBeamFlags(cmd, &f.beam)
	cmd.Flags().BoolVar(&f.json, "json", false, "print the summary as one JSON object")
	cmd.Flags().BoolVar(&f.verbose, "verbose", false, "show the runner's logs")
}

func (f *pipelineFlags) setup(cmd *cobra.Command) (s run.Setup, err error) {
	if err := f.checkReach(cmd); err != nil {
		return s, err
	}
	chosen, err := f.chooseRunner(cmd)
	if err != nil {
		return s, err
	}
	var logs io.Writer
	if f.verbose {
		logs = cmd.ErrOrStderr()
	}
	runner.Init(logs)
	s = run.Setup{Runner: chosen, Now: time.Now, Waiting: func(holder string) {
		fmt.Fprintf(cmd.ErrOrStderr(), "Waiting for %s, which holds the warehouse.\n", printable(holder))
	}}
	if f.beam.TempLocation != "" {
		if s.Shared, err = blob.Absolute(f.beam.TempLocation); err != nil {
			return s, err
		}
	}
	if s.Config, err = loadConfig(f.config); err != nil {
		return s, err
	}
	s.Warehouse, err = openWarehouse(f.warehouse)
	return s, err
}

// inputFlags name the files of a run.
type inputFlags struct {
	paths         []string
	maxRejectRate float64
}

func (f *inputFlags) addTo(cmd *cobra.Command, name string) {
	cmd.Flags().StringArrayVar(&f.paths, name, nil, "a file, folder or glob `PATH`; the flag can repeat")
	cmd.Flags().Float64Var(&f.maxRejectRate, "max-reject-rate", 0.5,
		"fail if more than this `SHARE` of records is rejected")
}

// input also takes the command's arguments, which is what a shell makes of a glob.
func (f *inputFlags) input(args []string) (in run.Input, err error) {
	if valid := f.maxRejectRate >= 0 && f.maxRejectRate <= 1; !valid {
		return in, wrongCall("--max-reject-rate is a share from 0 to 1, not %v", f.maxRejectRate)
	}
	return run.OpenInput(append(f.paths, args...), f.maxRejectRate)
}

// loadConfig reads a config for a command that meters records.
func loadConfig(path string) (*config.Config, error) {
	c, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	return c, geoip.Pin(c, path)
}

// addReadFlags takes --config too, so that one set of flags serves all commands.
func addReadFlags(cmd *cobra.Command, location, format *string) {
	addWarehouseFlag(cmd, location)
	addFormatFlag(cmd, format)
	addConfigFlag(cmd, new(string))
	cobra.CheckErr(cmd.Flags().MarkHidden("config"))
}

// addWriterFlags is for a command that writes to the warehouse, but runs no pipeline.
func addWriterFlags(cmd *cobra.Command, common *pipelineFlags) {
	common.runner = "prism"
	addConfigFlag(cmd, &common.config)
	addWarehouseFlag(cmd, &common.warehouse)
}
