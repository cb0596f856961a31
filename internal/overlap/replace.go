package overlap

import (
	"cmp"

	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// rank orders deliveries. Of those that touch a day, the highest has it.
type rank struct {
	latest tables.Micros // the time that it reaches, as exactly as a warehouse keeps it
	path   string        // of its file or its folder
}

func (r rank) above(other rank) bool { return r.compare(other) > 0 }

func (r rank) compare(other rank) int {
	return cmp.Or(
		cmp.Compare(r.latest, other.latest),
		cmp.Compare(uncompressed(r.path), uncompressed(other.path)),
		cmp.Compare(r.path, other.path),
	)
}

// delivery is a file, or the files of a folder.
type delivery struct {
	rank
	parts map[string]*outline // by absolute path; none if only the warehouse knows it
}

func (d *delivery) has(absolute string) bool { return d.parts[absolute] != nil }

// deliveryPath returns the path of the delivery that a file is part of.
func deliveryPath(absolute string, byFolder bool) string {
	if byFolder {
		return blob.Dir(absolute)
	}
	return absolute
}

func deliveriesOf(outlines []outline, byFolder bool) map[string]*delivery {
	deliveries := map[string]*delivery{}
	for i := range outlines {
		o := &outlines[i]
		if o.rows == 0 {
			continue
		}
		path := deliveryPath(o.absolute, byFolder)
		if deliveries[path] == nil {
			deliveries[path] = &delivery{rank: rank{path: path}, parts: map[string]*outline{}}
		}
		d := deliveries[path]
		d.latest = max(d.latest, tables.MicrosOf(o.span.To-1))
		d.parts[o.absolute] = o
	}
	return deliveries
}

// winners returns the delivery that has each day.
func winners(deliveries map[string]*delivery) map[calendar.Day]*delivery {
	byDay := map[calendar.Day]*delivery{}
	for _, d := range deliveries {
		for _, part := range d.parts {
			for _, day := range part.days {
				if byDay[day] == nil || d.above(byDay[day].rank) {
					byDay[day] = d
				}
			}
		}
	}
	return byDay
}

// replace leaves each file the days that its delivery has won. Equal rows in two parts of a delivery
// are two facts, but a copy of a part adds none.
func replace(outlines []outline, winners map[calendar.Day]*delivery) []files.File {
	resolved := make([]files.File, len(outlines))
	for i, o := range outlines {
		resolved[i] = o.file
		if o.rows == 0 {
			continue
		}
		overlap := &files.Overlap{Content: o.content, Latest: o.span.To - 1}
		for _, day := range o.days {
			if !winners[day].has(o.absolute) {
				overlap.Replaced = append(overlap.Replaced, day)
			}
		}
		resolved[i].Overlap = overlap
	}
	return resolved
}
