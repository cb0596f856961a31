package pricing

import "tallyline/schemas/property"

// nearMiss reports whether one name looks like a slip for the other. Short names get less leeway,
// since sms is no slip for mms.
func nearMiss(a, b string) bool {
	ours := []rune(property.Fold(a))
	theirs := []rune(property.Fold(b))
	slips := min(max(len(ours), len(theirs))/4, 2)
	return withinEdits(ours, theirs, slips)
}

// withinEdits counts a letter that is added, dropped, changed or swapped with the next as one edit.
func withinEdits(a, b []rune, edits int) bool {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if len(a) == 0 || len(b) == 0 {
		return len(a)+len(b) <= edits
	}
	if edits == 0 {
		return false
	}
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return swapped && withinEdits(a[2:], b[2:], edits-1) ||
		withinEdits(a[1:], b[1:], edits-1) ||
		withinEdits(a[1:], b, edits-1) ||
		withinEdits(a, b[1:], edits-1)
}
