package files

import "regexp"

var scientific = regexp.MustCompile(`^\d([.,]\d+)?E\+\d\d$`)

// Rounded reports whether a cell is a long id or epoch that a spreadsheet saved as 1.23457E+15:
// different ones have become the same.
func Rounded(cell []byte) bool {
	return len(cell) > 4 && cell[len(cell)-3] == '+' && scientific.Match(cell)
}
