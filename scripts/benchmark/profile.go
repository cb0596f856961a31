package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"

	"github.com/google/pprof/profile"
)

// guide writes the CPU profile by which the compiler optimises tallyline: of a backfill and a replay of each workload.
func guide(ctx context.Context, r *rig) ([]timing, error) {
	var profiles []*profile.Profile
	for _, w := range workloads {
		dir, err := r.generate(ctx, w, r.events)
		if err != nil {
			return nil, err
		}
		for _, command := range [][]string{{"backfill", "--input", w.name}, {"stream", "--replay", w.name}} {
			if _, err := measure(
				ctx,
				dir,
				"env",
				append([]string{"TALLYLINE_CPU_PROFILE=cpu.pprof", r.product}, command...)...); err != nil {
				return nil, err
			}
			content, err := os.ReadFile(filepath.Join(dir, "cpu.pprof"))
			if err != nil {
				return nil, err
			}
			p, err := profile.ParseData(content)
			if err != nil {
				return nil, err
			}
			profiles = append(profiles, p)
		}
	}
	merged, err := profile.Merge(profiles)
	if err != nil {
		return nil, err
	}
	// The compiler goes by function names, and this machine's paths do not belong in the source.
	for _, function := range merged.Function {
		function.Filename = ""
	}
	for _, mapping := range merged.Mapping {
		mapping.File = ""
		mapping.KernelRelocationSymbol = ""
	}
	var content bytes.Buffer
	if err := merged.Write(&content); err != nil {
		return nil, err
	}
	return nil, os.WriteFile(filepath.Join(r.source, "cmd", "tallyline", "default.pgo"), content.Bytes(), 0o666)
}
