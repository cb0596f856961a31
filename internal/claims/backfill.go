package claims

import (
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// Backfill is what a backfill was asked for, and what it has found out about its files. A file is
// known by the digest of its content.
type Backfill struct {
	Run    tables.Run
	Config *config.Config
	Before *tables.Catalog

	// Range is the windows that were asked for. If it is empty, the days that are new or stale are.
	Range calendar.Span
	// Closed is the end of the last window that has closed.
	Closed int64
	Consent
	// MayDrop says that the user passed --replace. Consent.Replace is also set for any draft.
	MayDrop bool
	// Only, unless it is empty, is all that the run may look at.
	Only calendar.Span

	Given    map[string]bool // the digests of the run's files, and of the earlier contents that they hold
	Paths    map[string]bool // of those files
	Versions Versions
	// Gone is the digests of the files that were not given, and no longer exist.
	Gone map[string]bool
	// SetAside is how many records the run has set aside, for the digest of each file that it has read.
	SetAside map[string]int64
	// Covered is the arrival times for which an archive is complete, whether or not it has events.
	Covered calendar.Spans
	// Whole is the days for which all files were read, or nil if that is every day.
	Whole map[calendar.Day]bool

	// Replaced has, by day, the digests of the files whose rows a given delivery restates.
	Replaced map[calendar.Day]map[string]bool

	// Needs has the files on which each day depends: a path for each digest.
	Needs map[calendar.Day]map[string]string
}

// AskedDays returns the days of the range that have a window which has closed.
func (b *Backfill) AskedDays() []calendar.Day {
	return b.Config.Calendar().Days(b.Range.Intersect(calendar.Span{To: b.Closed}))
}

// Need notes that a day depends on a file.
func (b *Backfill) Need(day calendar.Day, digest, path string) {
	if b.Needs[day] == nil {
		b.Needs[day] = map[string]string{}
	}
	b.Needs[day][digest] = path
}

// LastDayOf returns the last day that depends on a file.
func (b *Backfill) LastDayOf(digest string) (last calendar.Day) {
	for day, digests := range b.Needs {
		if digests[digest] != "" {
			last = max(last, day)
		}
	}
	return last
}

// DaysWithFilesOutside returns the days that depend on a file whose digest is not known.
func (b *Backfill) DaysWithFilesOutside(known map[string]bool) map[calendar.Day]bool {
	days := map[calendar.Day]bool{}
	for day, digests := range b.Needs {
		for digest := range digests {
			days[day] = days[day] || !known[digest]
		}
	}
	return days
}

// Forget drops a content from the run, with the earlier contents that it was appended to.
func (b *Backfill) Forget(digest string) {
	for _, digests := range b.Needs {
		delete(digests, digest)
	}
	for _, earlier := range b.Versions.Before(digest) {
		delete(b.Given, earlier.Digest)
	}
	delete(b.Given, digest)
}
