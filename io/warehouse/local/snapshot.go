package local

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// Snapshot is a warehouse's files at one moment. It never changes, and is good for a few minutes.
type Snapshot struct {
	// Serial rises from each snapshot to the next. Those before Since were of a warehouse that has gone.
	Serial, Since int64

	follower  *Follower
	format    int
	commits   []string // in order
	committed map[string][]*File
	liveList  []byte // the text that live was made from
	live      map[string]liveSet
	final     map[meterDay]finalDay
}

type meterDay struct {
	meter string
	day   calendar.Day
}

// finalDay is the current claims of backfills on a meter's day, and the first snapshot that had them.
type finalDay struct {
	claims []tables.Claim
	serial int64
}

// addClaims takes in those of a new commit.
func (s *Snapshot) addClaims(claims []tables.Claim) error {
	added := map[meterDay][]tables.Claim{}
	for _, claim := range claims {
		if claim.Kind == tables.Backfill {
			key := meterDay{claim.Meter, claim.Day}
			added[key] = append(added[key], claim)
		}
	}
	for key, claims := range added {
		current := tables.CurrentClaims(slices.Concat(s.final[key].claims, claims))
		s.final[key] = finalDay{claims: current, serial: s.Serial}
	}
	return nil
}

// Claims returns the current claims of backfills that touch a span, and the first snapshot that had
// all of those of its days.
func (s *Snapshot) Claims(meter string, span calendar.Span) (claims []tables.Claim, serial int64) {
	for _, day := range s.follower.days.Days(span) {
		final := s.final[meterDay{meter, day}]
		serial = max(serial, final.serial)
		for _, claim := range final.claims {
			if !claim.Span().Intersect(span).Empty() {
				claims = append(claims, claim)
			}
		}
	}
	return claims, serial
}

// Final returns the windows of a span that backfills cover.
func (s *Snapshot) Final(meter string, span calendar.Span) calendar.Spans {
	claims, _ := s.Claims(meter, span)
	spans := make([]calendar.Span, len(claims))
	for i := range claims {
		spans[i] = claims[i].Span().Intersect(span)
	}
	return calendar.Union(spans...)
}

// Files returns those of a table that may hold current rows of a meter in a span. Given the serial
// of an earlier snapshot, it leaves out what that had.
func (s *Snapshot) Files(table, meter string, span calendar.Span, after int64) ([]*File, error) {
	candidates := slices.Clone(s.committed[table])
	candidates = slices.DeleteFunc(candidates, func(file *File) bool { return file.serial <= after })
	if isFinal(table) {
		candidates = s.keepClaimed(candidates, meter, span)
	}
	firstDay := s.follower.days.Day(span.From)
	lastDay := s.follower.days.Day(span.To - 1)
	set := s.live[table]
	var found []*File
	for _, file := range set.appendNew(candidates, set.current, after) {
		if !file.touches(firstDay, lastDay) {
			continue
		}
		err := file.describe(s.follower.days)
		if errors.Is(err, fs.ErrNotExist) && expires(table) {
			continue
		} else if err != nil {
			return nil, err
		}
		if file.Rows(span) > 0 {
			found = append(found, file)
		}
	}
	return found, nil
}

// keepClaimed drops the files whose runs have no current claim on a meter's days within a span.
func (s *Snapshot) keepClaimed(files []*File, meter string, span calendar.Span) []*File {
	claims, _ := s.Claims(meter, span)
	days := map[string][]calendar.Day{}
	for _, claim := range claims {
		days[claim.RunID] = append(days[claim.RunID], claim.Day)
	}
	return slices.DeleteFunc(files, func(file *File) bool {
		return !slices.ContainsFunc(days[file.run], func(day calendar.Day) bool { return file.touches(day, day) })
	})
}

// appendNew appends those of the named files that a snapshot did not have. In place of a merged file
// it takes the parts, as long as they are sure to stay, since the snapshot had most of them.
func (l *liveSet) appendNew(files []*File, names []string, after int64) []*File {
	for _, name := range names {
		switch file := l.present[name]; {
		case file.serial <= after:
		case after > 0 && l.hasParts(name):
			files = l.appendNew(files, l.replaced[name], after)
		default:
			files = append(files, file)
		}
	}
	return files
}

func (l *liveSet) hasParts(name string) bool {
	parts := l.replaced[name]
	return len(parts) > 0 && time.Since(time.Unix(l.mergedAt[name], 0)) < grace/2
}

// Empty reports whether a meter is sure to have no usage in a span.
func (s *Snapshot) Empty(meter string, span calendar.Span) (bool, error) {
	fast, fastErr := s.Files(tables.FastRows.Name, meter, span, 0)
	final, finalErr := s.Files(tables.FinalRows.Name, meter, span, 0)
	return len(fast)+len(final) == 0, errors.Join(fastErr, finalErr)
}

// Changed returns the windows of a span in which a meter's usage may differ from an earlier snapshot's.
func (s *Snapshot) Changed(meter string, span calendar.Span, after int64) (calendar.Spans, error) {
	if after < s.Since {
		return calendar.Spans{span}, nil
	}
	var changed []calendar.Span
	for _, table := range []string{tables.FastRows.Name, tables.FastMembers.Name} {
		files, err := s.Files(table, meter, span, after)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			changed = append(changed, file.Windows()...)
		}
	}
	for _, day := range s.follower.days.Days(span) {
		if s.final[meterDay{meter, day}].serial > after {
			changed = append(changed, s.follower.days.Span(day))
		}
	}
	return calendar.Union(changed...).Intersect(calendar.Spans{span}), nil
}
