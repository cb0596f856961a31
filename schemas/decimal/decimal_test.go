package decimal

import (
	"errors"
	"math"
	"math/big"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const largest = "99999999999999999999.999999999999999999"

func must(text string) Decimal {
	d, err := Parse([]byte(text))
	if err != nil {
		panic(text + " " + err.Error())
	}
	return d
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0", "-0.0": "0", "+7": "7", " 1.50 ": "1.5", ".5": "0.5", "5.": "5", "007": "7",
		"1e3": "1000", "-1.5E-3": "-0.0015", "1e+19": "10000000000000000000",
		"0e999999999999": "0", "1e-999999999999": "0", largest: largest, "-" + largest: "-" + largest,
		"9007199254740993": "9007199254740993", // the first integer that a float64 loses
		// Half to even at the 18th decimal.
		"0.5e-18": "0", "1.5e-18": "0.000000000000000002", "2.5e-18": "0.000000000000000002",
		"-2.5e-18": "-0.000000000000000002", "2.50001e-18": "0.000000000000000003", "0.9999999999999999995": "1",
	} {
		if got, err := Parse([]byte(text)); err != nil || got.String() != want {
			t.Errorf("Parse(%q) = %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for want, texts := range map[error][]string{
		ErrSyntax: {"", " ", ".", "-", "NaN", "Infinity", "1,5", "1 000", "0x10", "1e", "e1", "1e1.5", "--1",
			"1.2.3", "1_000", "１"},
		ErrOverflow: {"1e20", "-100000000000000000000", largest + "5", "1e999999999999"},
	} {
		for _, text := range texts {
			if got, err := Parse([]byte(text)); !errors.Is(err, want) {
				t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
			}
		}
	}
}

// rounded returns r in units of 10^-18, half to even, and whether that fits 38 digits.
func rounded(r *big.Rat) (*big.Int, bool) {
	scaled := new(big.Rat).Mul(r, big.NewRat(unitsPerOne, 1))
	floor, remainder := new(big.Int).DivMod(scaled.Num(), scaled.Denom(), new(big.Int))
	if order := remainder.Lsh(remainder, 1).Cmp(scaled.Denom()); order > 0 || order == 0 && floor.Bit(0) == 1 {
		floor.Add(floor, big.NewInt(1))
	}
	return floor, len(new(big.Int).Abs(floor).String()) <= Precision
}

var grammar = regexp.MustCompile(`^[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?(\d+))?$`)

func checkAgainstBig(t rapid.TB, text string) {
	got, err := Parse([]byte(text))
	match := grammar.FindStringSubmatch(strings.TrimSpace(text))
	if (match == nil) != errors.Is(err, ErrSyntax) {
		t.Fatalf("Parse(%q) = %v, %v, unlike the grammar", text, got, err)
	}
	if match == nil || len(match[1]) > 3 { // math/big would spell such a power out
		return
	}
	exact, _ := new(big.Rat).SetString(match[0])
	if want, fits := rounded(exact); fits != (err == nil) || fits && got.Units().Cmp(want) != 0 {
		t.Fatalf("Parse(%q) = %v, %v; want %s", text, got, err, Format(want, Scale))
	}
}

func TestParseAgreesWithBig(t *testing.T) {
	texts := rapid.StringMatching(`[-+]?[0-9]{0,22}(\.[0-9]{0,18}[059]{0,3})?([eE][-+]?[0-9]{1,2})?`)
	rapid.Check(t, func(t *rapid.T) { checkAgainstBig(t, texts.Draw(t, "text")) })
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1", "-1.5e-18", largest + "5", ".5E+3", "NaN", "0.0000000000000000025"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { checkAgainstBig(t, text) })
}

var decimals = rapid.Map(
	rapid.OneOf(rapid.StringMatching(`-?[0-9]{1,20}\.[0-9]{0,18}`),
		rapid.SampledFrom([]string{largest, "-" + largest})),
	must,
)

func TestArithmeticAgreesWithBig(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := decimals.Draw(t, "a")
		b := decimals.Draw(t, "b")
		n := rapid.Int64Min(1).Draw(t, "n")
		if want := a.Rat().Cmp(b.Rat()); a.Compare(b) != want || SumOf(a).Compare(SumOf(b)) != want {
			t.Errorf("%v and %v do not compare as %d", a, b, want)
		}
		if want, _ := rounded(new(big.Rat).Quo(a.Rat(), big.NewRat(n, 1))); a.Div(n).Units().Cmp(want) != 0 {
			t.Errorf("%v / %d = %v, want %s", a, n, a.Div(n), Format(want, Scale))
		}
		if must(a.String()) != a || FromBytes(a.AppendBytes(nil)) != a {
			t.Errorf("%v does not come back from its text or its bytes", a)
		}
	})
}

func TestSumIsExactInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		terms := rapid.SliceOf(decimals).Draw(t, "terms")
		exact, sum := new(big.Rat), Sum{}
		for i, term := range rapid.Permutation(terms).Draw(t, "order") {
			exact.Add(exact, terms[i].Rat())
			sum = SumFromBytes(sum.Add(SumOf(term)).AppendBytes(nil))
		}
		want, fits := rounded(exact)
		if got, ok := sum.Decimal(); ok != fits || ok && got.Units().Cmp(want) != 0 {
			t.Errorf("sum = %v, %t; want %s, %t", got, ok, Format(want, Scale), fits)
		}
	})
}

func TestSumOverflowsJustPastTheLargest(t *testing.T) {
	for _, sign := range []string{"", "-"} {
		edge := must(sign + largest)
		step := must(sign + "1e-18")
		over := SumOf(edge).Add(SumOf(step))
		if got, ok := over.Decimal(); ok {
			t.Errorf("%v + %v = %v, want an overflow", edge, step, got)
		}
		if got, ok := over.Add(SumOf(step.Neg())).Decimal(); !ok || got != edge {
			t.Errorf("taking the step back gives %v, %t; want %v", got, ok, edge)
		}
	}
}

func TestFromInt(t *testing.T) {
	for _, n := range []int64{0, 1, -1, math.MaxInt64, math.MinInt64} {
		if got := FromInt(n); got.Rat().Cmp(big.NewRat(n, 1)) != 0 {
			t.Errorf("FromInt(%d) = %v", n, got)
		}
	}
}
