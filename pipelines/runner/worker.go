package runner

import (
	"context"
	"debug/elf"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/container/tools"
	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/harness"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/harness/init" // makes beam.Init heed --worker
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/util/hooks"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/util/grpcx"
)

const folderHook = "tallyline:folder"

func init() {
	hooks.RegisterHook(folderHook, func(args []string) hooks.Hook {
		return hooks.Hook{Init: func(ctx context.Context) (context.Context, error) {
			if len(args) == 1 {
				_ = os.Chdir(args[0]) // a worker that lacks the folder can still open other paths
			}
			return ctx, nil
		}}
	})
}

// lendFolder has workers start in this program's folder, from which relative paths lead.
func lendFolder() error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	return hooks.EnableHook(folderHook, dir)
}

// IsWorker reports whether the arguments are those with which a runner starts a worker: --worker
// from the boot program of Beam's containers, or --id from a PROCESS environment.
func IsWorker(args []string) bool {
	return len(args) > 0 && (args[0] == "--worker" || args[0] == "--worker=true" || strings.HasPrefix(args[0], "--id="))
}

// Work runs the steps that a runner sends, until the runner hangs up.
func Work(args []string) error {
	provision := flag.String("provision_endpoint", "", "where a worker learns the other endpoints")
	if err := flag.CommandLine.Parse(args); err != nil {
		return err
	}
	beam.Init() // which under --worker never returns
	ctx := grpcx.WriteWorkerID(context.Background(), flag.Lookup("id").Value.String())
	info, err := tools.ProvisionInfo(ctx, *provision)
	if err != nil {
		return fmt.Errorf("asking the runner for work: %w", err)
	}
	var options runtime.RawOptionsWrapper
	text, err := tools.ProtoToJSON(info.GetPipelineOptions())
	if err == nil {
		err = json.Unmarshal([]byte(text), &options)
	}
	if err != nil {
		return fmt.Errorf("reading the job's options: %w", err)
	}
	runtime.GlobalOptions.Import(options.Options)
	return harness.MainWithOptions(
		ctx,
		info.GetLoggingEndpoint().GetUrl(),
		info.GetControlEndpoint().GetUrl(),
		harness.Options{
			StatusEndpoint:     info.GetStatusEndpoint().GetUrl(),
			RunnerCapabilities: info.GetRunnerCapabilities(),
		},
	)
}

// workerPath returns the given worker binary, or else this program.
func workerPath(given string) (string, error) {
	if given == "" {
		return os.Executable()
	}
	if _, err := os.Stat(given); err != nil {
		return "", fmt.Errorf("--worker_binary: %w", err)
	}
	return filepath.Abs(given)
}

// staticWorker is workerPath for a container, whose C library is not this machine's.
func staticWorker(given string) (string, error) {
	path, err := workerPath(given)
	if err != nil {
		return "", err
	}
	if binary, err := elf.Open(path); err == nil {
		defer binary.Close()
		if !slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			return path, nil
		}
	}
	return "", fmt.Errorf("workers need a static Linux program, which %s is not; "+
		"run CGO_ENABLED=0 GOOS=linux go build -o tallyline-worker ./cmd/tallyline, "+
		"and add --worker_binary tallyline-worker", path)
}
