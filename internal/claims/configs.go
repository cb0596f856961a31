package claims

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// Configs unpacks the configs that runs have recorded, each when it is first needed.
type Configs map[string]func() (*config.Config, error)

// ConfigsOf returns those of a run and of all before it.
func ConfigsOf(run tables.Run, before *tables.Catalog) Configs {
	configs := Configs{run.RunID: sync.OnceValues(config.Metering(run.Config).Config)}
	for id, earlier := range before.LatestRuns() {
		configs[id] = sync.OnceValues(config.Metering(earlier.Config).Config)
	}
	return configs
}

// Of returns the config of a run, which the caller must not change.
func (c Configs) Of(runID string) (*config.Config, error) {
	if c[runID] == nil {
		return nil, fmt.Errorf("the warehouse has no record of the run %s", runID)
	}
	return c[runID]()
}

// Behind returns the configs of the runs that made the wanted claims of a set, oldest first.
func (c Configs) Behind(claimSet *Set, wanted func(*tables.Claim) bool) ([]*config.Config, error) {
	runs := map[string]bool{}
	for _, claim := range claimSet.All() {
		if wanted(&claim) {
			runs[claim.RunID] = true
		}
	}
	var configs []*config.Config
	for _, id := range slices.Sorted(maps.Keys(runs)) {
		stored, err := c.Of(id)
		if err != nil {
			return nil, err
		}
		configs = append(configs, stored)
	}
	return configs, nil
}

// Outdates reports whether a meter, as a config has it, could give other final numbers than a claim
// has. Its basis also covers allowedLateness, but that only decides what a stream should have counted.
func (c Configs) Outdates(today *config.Config, meter tables.Rules, claim *tables.Claim) bool {
	if claim.Basis == meter.Basis {
		return false
	}
	then, err := c.Of(claim.RunID)
	return err != nil || claim.Definition != meter.Definition || then.Dedup.FinalHorizon != today.Dedup.FinalHorizon
}

func (c Configs) hasLaterInputs(runID string) bool {
	stored, err := c.Of(runID)
	return err == nil && len(stored.LaterInputs) > 0
}
