package currency

import "testing"

func TestMinorDigits(t *testing.T) {
	for code, want := range map[string]int{
		"USD": 2, "IDR": 2, "VES": 2, "JPY": 0, "KWD": 3, "usd": -1, "US$": -1, "ABC": -1, "": -1, "F C": -1,
	} {
		if digits, ok := MinorDigits(code); ok != (want >= 0) || ok && digits != want {
			t.Errorf("%q has %d, %v; want %d", code, digits, ok, want)
		}
	}
}
