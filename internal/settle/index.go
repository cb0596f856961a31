package settle

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"tallyline/internal/run"
	"tallyline/io/notice"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/transforms/clear"
)

// settled is what the last run that published numbers has left.
type settled struct {
	clear.Point
	digest string
	asOf   calendar.Day
	// cleared is the day as of which every party stands. It is zero if a change stream ended with some behind.
	cleared calendar.Day
}

// lastSettlement reads days at midnight UTC. A run records its own as the end of its range, and a change
// stream records in its progress the one that all parties have reached.
func lastSettlement(r *run.Run) (last settled) {
	var opened calendar.Day
	var opening string
	for _, earlier := range r.Before.Runs {
		if earlier.Kind != tables.Settle || earlier.State == tables.Failed || earlier.RangeTo == nil {
			continue
		}
		day := calendar.DayOf(earlier.RangeTo.Time())
		if earlier.RunID >= last.RunID {
			last.RunID = earlier.RunID
			last.digest = earlier.ConfigDigest
			last.asOf = day
		}
		if earlier.State == tables.Published && earlier.RunID >= opening {
			opening, opened = earlier.RunID, day
		}
	}
	last.cleared = opened
	for _, progress := range r.Before.Progress {
		if progress.RunID == last.RunID && progress.Segment > last.Segment {
			last.Segment = progress.Segment
			last.cleared = calendar.DayOf(progress.Through.Time())
		}
	}
	if last.Segment > 0 && last.cleared < last.asOf {
		last.cleared = 0
	}
	last.asOf = max(last.asOf, last.cleared)
	return last
}

// reached reports whether the warehouse has a point, which it lacks if the run never published, or if it was restored from a copy.
func reached(r *run.Run, p clear.Point) bool {
	if p.Segment > 0 {
		return slices.ContainsFunc(r.Before.Progress, func(row tables.Progress) bool { return row.RunID == p.RunID && row.Segment >= p.Segment })
	}
	return slices.ContainsFunc(r.Before.Runs, func(row tables.Run) bool { return row.RunID == p.RunID && row.State != tables.Failed })
}

// indexFolder is within a local warehouse. For another it is in the user's cache or, failing that, lasts as long as the run.
func indexFolder(r *run.Run) string {
	location := r.Warehouse.Location()
	if filepath.IsAbs(location) {
		return filepath.Join(location, "settle-index")
	}
	cache, err := os.UserCacheDir()
	cache = filepath.Join(cache, "tallyline")
	if err != nil || os.MkdirAll(cache, 0o700) != nil {
		return filepath.Join(r.Writer.Staging(), "settle-index")
	}
	return filepath.Join(cache, fmt.Sprintf("settle-index-%.8x", sha256.Sum256([]byte(location))))
}

// inheritIndex brings an earlier run's index up to date, if its documents then come to the warehouse's results.
func (r *settling) inheritIndex(ctx context.Context, reader warehouse.Reader, last settled) error {
	r.index = clear.OpenIndex(indexFolder(r.Run), r.terms)
	if r.index == nil {
		return nil
	}
	var err error
	usable := last.digest == r.index.Digest && last.cleared >= r.index.Horizon && reached(r.Run, r.index.Through)
	r.inherited = usable
	if usable {
		usable, err = r.index.CatchUp(ctx, reader, &r.Job, r.terms, last.Point)
	}
	if !usable && err == nil {
		r.closeIndex()
	}
	return err
}

// resumes reports whether a change stream can start without a run over the whole ledger.
func (r *settling) resumes(o *Options) bool {
	return r.inherited && o.Subscription != "" && len(o.Files) == 0 && r.terms.Cleared <= r.terms.AsOf && !r.index.Crowded()
}

// replaceIndex comes before the run is published. If that fails, the next run finds the index ahead of the warehouse.
func (r *settling) replaceIndex(terms *clear.Terms, whole *clear.Report) (err error) {
	r.closeIndex()
	r.index, err = clear.BuildIndex(indexFolder(r.Run), terms, &r.Job, whole)
	return err
}

func (r *settling) closeIndex() {
	if r.index != nil {
		_ = r.index.Close() // its files were only read
	}
	r.index, r.inherited = nil, false
}

// orReopen turns a fault of an inherited index into a run that does without it. One of a new index could recur for ever.
func (r *settling) orReopen(err error) error {
	if err == nil || !r.inherited || !r.index.Discarded() {
		return err
	}
	notice.Printf("The ledger's index in %s is damaged, which loses nothing. Building another.", indexFolder(r.Run))
	return errReopen
}
