// Tallyline meters usage exactly enough to bill from.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/pprof"
	"syscall"

	"github.com/spf13/cobra"

	"tallyline/io/notice"
	"tallyline/io/warehouse"
	"tallyline/pipelines/runner"
	"tallyline/schemas/config"
)

// The exit codes.
const (
	exitDone       = 0
	exitFailed     = 1
	exitWrongCall  = 2
	exitDivergence = 3
)

// version is set by scripts/release. Any other build has the one that Go takes from git.
var version string

// callError is a mistake in how a command was called.
type callError struct{ error }

func wrongCall(format string, args ...any) error { return callError{fmt.Errorf(format, args...)} }

var errDivergence = errors.New("fast and final numbers diverge")

func main() {
	paceCollector()
	if runner.IsWorker(os.Args[1:]) {
		if err := runner.Work(os.Args[1:]); err != nil {
			fmt.Fprintln(os.Stderr, "tallyline:", err)
			os.Exit(exitFailed)
		}
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(profiled(func() int { return execute(ctx, os.Args[1:], os.Stdout, os.Stderr) }))
}

// profiled writes a CPU profile of run to the file that TALLYLINE_CPU_PROFILE names, if any.
func profiled(run func() int) int {
	if path := os.Getenv("TALLYLINE_CPU_PROFILE"); path != "" {
		file, err := os.Create(path)
		if err == nil {
			defer file.Close()
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, "tallyline: TALLYLINE_CPU_PROFILE:", err)
			return exitWrongCall
		}
		defer pprof.StopCPUProfile()
	}
	return run()
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root, parsed := newRoot(), false
	args = withImpliedCommand(args)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	notice.SendTo(stderr)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), refuseRepeatedFlags(cmd, args))
		parsed = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	fmt.Fprintln(stderr, "tallyline:", printableLines(err.Error()))
	switch {
	case !parsed || errors.As(err, new(callError)):
		fmt.Fprintf(stderr, "See '%s --help'.\n", cmd.CommandPath())
		return exitWrongCall
	case errors.As(err, new(*config.Error)) || errors.As(err, new(*warehouse.MismatchError)):
		return exitWrongCall
	case errors.Is(err, errDivergence):
		return exitDivergence
	}
	return exitFailed
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "tallyline",
		Short: "Usage metering that can be billed from",
		Long: `Tallyline turns events that arrive late, twice and out of order into exact usage: fast numbers from
a stream, final numbers from a backfill, and a comparison of the two.

Start with: tallyline demo

Exit codes: 0 done, 1 failed, 2 wrong call or config, 3 divergence found.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		root.Version = cmp.Or(version, build.Main.Version, "(devel)")
	}
	root.AddCommand(
		newDemo(), newInit(), newCheck(), newBackfill(), newStream(), newPublish(), newReconcile(),
		newExplain(), newCorrect(), newRuns(), newClose(), newQuery(), newUsage(), newTop(), newQuota(), newServe(),
		newVerify(), newContract(), newSettle(), newRunnersTopic(),
	)
	addCompletions(root)
	return root
}

func init() { cobra.EnableCommandSorting = false }
