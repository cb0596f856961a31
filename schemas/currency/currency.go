// Package currency knows the minor unit of each currency, by ISO 4217.
package currency

import (
	"strings"

	"golang.org/x/text/currency"
)

// The library has the digits that shops use, which for some currencies are fewer than the standard's.
var otherThanTwo = map[int]string{
	0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
	3: "BHD IQD JOD KWD LYD OMR TND",
	4: "CLF UYW",
}

// newerThanLibrary have two digits.
const newerThanLibrary = "MRU SLE VED VES XCG ZWG"

// MinorDigits returns the decimals of a currency's amounts, and false if the code, in capitals,
// names no currency.
func MinorDigits(code string) (digits int, ok bool) {
	if len(code) != 3 || strings.Trim(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "" {
		return 0, false
	}
	for digits, codes := range otherThanTwo {
		if strings.Contains(codes, code) {
			return digits, true
		}
	}
	_, err := currency.ParseISO(code)
	return 2, err == nil && code != "XXX" || strings.Contains(newerThanLibrary, code)
}
