package files

import (
	"strings"
	"testing"
)

func TestAnotherMeterNeverChangesHowAColumnReads(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct{ content, alone, together string }{
		{"cost,size\n2.5,\"1,5\"\n", "2.5", "2.5"},
		{"cost,size\n1.234,2.5\n", "1.234", "1.234"},
		{"cost,size\n1.234,\"1,5\"\n", refused, "1234"},
		{"cost,size\n\"1,234\",2.5\n", refused, "1234"},
		{"cost;size\n1.234;1,5\n", refused, "1234"},
		// Here a meter of size would suggest one reading, and a meter of weight the other.
		{"cost;size;weight\n1.234;1,5;2.5\n", refused, refused},
		// A 1.250 before that row would have been read as 1250.
		{"cost;size\n" + strings.Repeat("1;1,5\n", headBytes/6) + "2.5;1\n", "2.5", refused},
	} {
		for i, numbers := range [][]string{{"cost"}, {"cost", "size"}} {
			got := refused
			if read, err := readFile(t, "e.csv", c.content, Hints{Names: numbers, Numbers: numbers}); err == nil {
				_, cells, _ := strings.Cut(read.records[len(read.records)-1], ": ")
				got, _, _ = strings.Cut(cells, "|")
			} else if !strings.Contains(err.Error(), "set input.csv.decimal") {
				t.Fatal(err)
			}
			if want := []string{c.alone, c.together}[i]; got != want {
				t.Errorf("%.40q with the numbers %v: cost is %s, want %s", c.content, numbers, got, want)
			}
		}
	}
}
