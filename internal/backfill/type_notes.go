package backfill

import (
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// typeNoteRows merges the workers' notes of the days that a run publishes.
func typeNoteRows(runID string, notes []tally.TypeNote, published func(calendar.Day) bool) []tables.TypeNote {
	var rows []tables.TypeNote
	indexes := map[tables.TypeNote]int{}
	for _, note := range notes {
		if !published(note.Day) {
			continue
		}
		row := tables.TypeNote{
			RunID: runID, Day: note.Day, EventType: note.EventType, Meter: note.Meter, Reason: note.Reason,
		}
		index, known := indexes[row]
		if !known {
			index = len(rows)
			indexes[row] = index
			rows = append(rows, row)
		}
		rows[index].Samples += note.Samples
	}
	return rows
}
