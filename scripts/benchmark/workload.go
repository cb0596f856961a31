package main

import (
	"context"
	"embed"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
)

//go:embed workloads
var workloadFiles embed.FS

// workload names three files in workloads/: NAME-workload.sql writes the folder NAME, NAME.yaml
// meters it, and NAME-peer.sql does the same job in DuckDB and writes NAME-peer.parquet.
type workload struct {
	name string
	// groups are the peer's columns that Tallyline keeps in dimensions.
	groups []string
	// decimals is how many the workload's quantities have.
	decimals int
}

var workloads = []workload{
	{name: "usage", groups: []string{"plan", "region"}, decimals: 3},
	{name: "clicks", groups: []string{"ad_id"}},
}

func (w workload) file(suffix string) string {
	text, err := workloadFiles.ReadFile("workloads/" + w.name + suffix)
	if err != nil {
		panic(fmt.Sprintf("every workload embeds its files: %v", err))
	}
	return string(text)
}

// generate makes a folder with a workload's events and, as tallyline.yaml, its config.
func (r *rig) generate(ctx context.Context, w workload, events int64) (dir string, err error) {
	progress("Generating %s events of %s.", humanize.Comma(events), w.name)
	if dir, err = os.MkdirTemp(r.work, fmt.Sprintf("%s-%d-", w.name, events)); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(dir, "tallyline.yaml"), []byte(w.file(".yaml")), 0o666); err != nil {
		return "", err
	}
	variables := fmt.Sprintf("SET VARIABLE events = %d; SET VARIABLE seed = %d;\n", events, r.seed)
	_, err = r.duckDB(ctx, dir, variables+w.file("-workload.sql"))
	return dir, err
}
