package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// peerJob names the job with which the others on the same events are compared.
const peerJob = "DuckDB"

// timing is all runs of one job on one workload. It has at least one sample.
type timing struct {
	workload, job string
	events        int64
	samples       []sample
}

func (t timing) seconds() (best, median float64) {
	var all []float64
	for _, s := range t.samples {
		all = append(all, s.wall.Seconds())
	}
	slices.Sort(all)
	return all[0], (all[(len(all)-1)/2] + all[len(all)/2]) / 2
}

func (t timing) peakMB() float64 {
	var peak int64
	for _, s := range t.samples {
		peak = max(peak, s.peakBytes)
	}
	return float64(peak) / 1e6
}

// printReport writes Markdown.
func printReport(w io.Writer, name string, o options, timings []timing) {
	fmt.Fprintf(w, "`scripts/bench %s --events %d --seed %d --repeat %d`\non %s, %d cores, %s/%s, %s.\n\n",
		name, o.events, o.seed, o.repeat, cpuModel(), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	if len(timings) == 0 { // it has printed a table of its own
		return
	}
	fmt.Fprintln(w,
		"| Workload | Job | Events | Best s | Median s | Events/s | Speed ÷ DuckDB | Peak MB | Memory ÷ DuckDB |")
	fmt.Fprintln(w, "|---|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, t := range timings {
		best, median := t.seconds()
		var speed, memory string
		for _, peer := range timings {
			if peer.job == peerJob && peer.workload == t.workload && peer.events == t.events {
				peerBest, _ := peer.seconds()
				speed = fmt.Sprintf("%.2f", peerBest/best)
				memory = fmt.Sprintf("%.2f", t.peakMB()/peer.peakMB())
			}
		}
		fmt.Fprintf(w, "| %s | %s | %s | %.2f | %.2f | %s | %s | %.0f | %s |\n", t.workload, t.job,
			humanize.Comma(t.events), best, median, humanize.Comma(int64(float64(t.events)/best)), speed,
			t.peakMB(), memory)
	}
	fmt.Fprintln(w)
}

func cpuModel() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	for line := range strings.Lines(string(info)) {
		if key, model, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(model)
		}
	}
	return "an unknown CPU"
}
