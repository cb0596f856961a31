// Benchmark times Tallyline beside DuckDB, as whole processes, and checks that their answers are
// equal. Run it through scripts/bench.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// benchmarks holds each benchmark under the name by which the command line asks for it.
var benchmarks = map[string]func(context.Context, *rig) ([]timing, error){
	"batch":    batch,
	"flink":    flink,
	"live":     live,
	"drain":    drain,
	"answers":  answers,
	"scale":    scale,
	"nightly":  nightly,
	"variety":  variety,
	"profile":  guide,
	"commands": commands,
}

const defaultBenchmark = "batch"

type options struct {
	events, seed int64
	repeat       int
	dir, source  string
	only         string
	duration     time.Duration
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newRoot().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	var o options
	known := slices.Sorted(maps.Keys(benchmarks))
	root := &cobra.Command{
		Use: "bench [NAME...]",
		Long: fmt.Sprintf(
			"Bench times Tallyline beside DuckDB, and fails if their answers differ.\n\nBenchmarks: %s. "+
				"The default is %s.",
			strings.Join(known, ", "),
			defaultBenchmark,
		),
		Args:              cobra.ArbitraryArgs,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(cmd *cobra.Command, names []string) error {
			for _, name := range names {
				if benchmarks[name] == nil {
					return fmt.Errorf("%q is not one of the benchmarks: %s", name, strings.Join(known, ", "))
				}
			}
			if o.events < 1 || o.repeat < 1 {
				return errors.New("--events and --repeat must be at least 1")
			}
			if len(names) == 0 {
				names = []string{defaultBenchmark}
			}
			if !cmd.Flags().Changed("seed") {
				o.seed = rand.Int64N(1_000_000_000)
			}
			return run(cmd.Context(), o, names)
		},
	}
	flags := root.Flags()
	flags.Int64Var(&o.events, "events", 5_000_000, "the `NUMBER` of events in each workload")
	flags.Int64Var(&o.seed, "seed", 0, "the `NUMBER` that decides the events (default random)")
	flags.IntVar(&o.repeat, "repeat", 3, "the `NUMBER` of times that each job runs")
	flags.DurationVar(&o.duration, "duration", 10*time.Minute, "how long the benchmark live publishes")
	flags.StringVar(&o.dir, "dir", "",
		"keep inputs and warehouses in a new folder under `FOLDER` (default a temporary one, removed)")
	flags.StringVar(&o.only, "only", "", "the `NAMES` of the variants that variety times (default all)")
	flags.StringVar(&o.source, "source", ".", "the checkout's `FOLDER`, from which tallyline is built")
	root.AddCommand(newDuckDB(), newHistory(), newArchiver())
	return root
}

func run(ctx context.Context, o options, names []string) (err error) {
	progress("Seed %d.", o.seed)
	r, err := newRig(o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	if err := r.build(ctx); err != nil {
		return err
	}
	for _, name := range names {
		timings, err := benchmarks[name](ctx, r)
		if err != nil {
			return fmt.Errorf("%s, with --events %d --seed %d: %w", name, o.events, o.seed, err)
		}
		printReport(os.Stdout, name, o, timings)
	}
	return nil
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
