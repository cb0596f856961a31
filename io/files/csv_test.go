package files

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tallyline/schemas/config"
)

func TestBrokenRowsAreFaultsOfTheirOwn(t *testing.T) {
	for row, want := range map[string]string{
		`a,1,"x, ""y"""`: `a|1|x, "y"`,
		` a , "1" ,5" x`: `a|1|5" x`,
		`a,1`:            "the row has 2 cells, but the header has 3",
		`a,1,5,x`:        "the row has 4 cells, but the header has 3",
		`a,1,5,`:         "the row has 4 cells, but the header has 3", // 1,5 without its quotes
		`a,1,"x`:         errUnclosedQuote.Error(),
		`a,1,"x"y`:       errAfterQuote.Error(),
	} {
		wantRecords(t, "e.csv", "id,cost,note\n"+row+"\nb,2,\n", "line 2: "+want, "line 3: b|2|")
	}
}

func TestDecimalMarks(t *testing.T) {
	for _, c := range []struct{ delimiter, stated, cells, want string }{
		{";", "", "1,5 1.234 1.234,5 −2,5", "1.5 1234 1234.5 -2.5"},
		{";", "", "1.234 0.125", "1.234 0.125"},
		{";", "", "1'234.5 1\u00a0234 1e-3", "1234.5 1234 1e-3"},
		{",", "", `"1,234" 2.5`, "1234 2.5"},
		{",", "", "1.234", "1.234"},
		{";", ",", "1.234 1,234", "1234 1.234"},
		{";", ".", "1.234 1,234", "1.234 1234"},
		{";", ",", "1.5", "1.5 (among decimal commas)"},
		{";", "", "(3.5) 3.5- $1 n/a", "(3.5) 3.5- $1 n/a"}, // for the meters to reject
		{";", "", "1.234", `line 2: cost is "1.234", which could have decimals or thousands; ` +
			`set input.csv.decimal to "." or ","`},
		{"\t", "", "1,234", `line 2: cost is "1,234", which could have decimals or thousands; ` +
			`set input.csv.decimal to "." or ","`},
		{";", "", "1,5 2.5", `line 2 has "1,5" but line 3 has "2.5": cost mixes decimal points and commas. ` +
			`Set input.csv.decimal to "." or ","`},
	} {
		hints := testHints
		content := "id" + c.delimiter + "cost\n"
		hints.CSV.Decimal = c.stated
		for cell := range strings.SplitSeq(c.cells, " ") {
			content += "a" + c.delimiter + cell + "\n"
		}
		read, err := readFile(t, "e.csv", content, hints)
		var cells []string
		for _, record := range read.records {
			cells = append(cells, record[strings.Index(record, "|")+1:])
		}
		got := strings.Join(
			cells,
			" ",
		)
		if err == nil && got != c.want || err != nil && !strings.HasSuffix(err.Error(), " "+c.want) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestHeaders(t *testing.T) {
	wantFailure(t, "e.csv", "a,1\nb,2\n", "no header row")
	wantFailure(t, "e.csv", "id,Cost,COST\na,1,2\n", "columns 2 and 3 could both be cost")
	wantRecords(t, "e.csv", "Tenant ID,acme\nid,cost\na,1\n", "line 3: a|1")
	wantRecords(t, "e.csv", "id;Cost;cost\na;1,5;2,5\n", "line 2: a|1,5|2.5")
	wantRecords(t, "e.csv", "id,cost\n")

	const wide = "the row has 3 cells, but the header has 2"
	wantRecords(t, "joined.csv", "id,cost\na,1\nid,cost,unit\nb,2,s\n", "line 2: a|1", "line 3: "+wide, "line 4: "+wide)

	stated := testHints
	stated.CSV = config.CSV{Delimiter: ":", HeaderRow: 150}
	got, err := readFile(t, "e.csv", strings.Repeat("id,cost,unit\n", 149)+"id:cost\na:1\n", stated)
	if diff := cmp.Diff([]string{"line 151: a|1"}, got.records); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if _, err := readFile(
		t,
		"e.csv",
		"id,Gr\xf6\xdfe\n",
		Hints{Names: []string{"id", "Größe"}},
	); !strings.Contains(
		fmt.Sprint(err),
		"save the file as UTF-8",
	) {
		t.Errorf("a header in Latin-1: got %v", err)
	}
}

// FuzzSplit checks that rows end in the same places wherever a chunk ends, and that their cells are
// those of encoding/csv wherever that accepts the row.
func FuzzSplit(f *testing.F) {
	for _, seed := range []string{
		"a,b\r\nc,d\n", "\"a\n\"\"b\",c\nd\n", "a,\"b\nc,\"d\"e\n", " \"a\" ,5\" x\n\"", "\"a\"\"\n\"\n,\n",
	} {
		f.Add([]byte(seed), uint(4))
	}
	f.Fuzz(func(t *testing.T, data []byte, read uint) {
		var row Chunk
		ends := map[int]bool{0: true}
		for at := 0; at < len(data); {
			size, _, fault := row.split(data[at:], ',')
			if size <= 0 {
				t.Fatalf("no progress at byte %d", at)
			}
			if len(bytes.TrimSpace(data[at:at+size])) > 0 {
				expectCellsOfLibrary(t, data[at:], row.cells, fault)
			}
			at += size
			ends[at] = true
		}
		chunker := lineChunker{layout: &Layout{Delimiter: ','}}
		if cut := chunker.cut(data[:read%uint(len(data)+1)]); !ends[cut] {
			t.Fatalf("the cut at byte %d is within a row", cut)
		}
	})
}

func expectCellsOfLibrary(t *testing.T, data []byte, cells [][]byte, fault error) {
	want, err := csv.NewReader(bytes.NewReader(data)).Read()
	if err != nil {
		return
	}
	var got []string
	for _, cell := range cells {
		got = append(got, strings.ReplaceAll(string(cell), "\r\n", "\n"))
	}
	trimmed := cmp.Comparer(func(a, b string) bool { return strings.TrimSpace(a) == strings.TrimSpace(b) })
	if fault != nil || !cmp.Equal(got, want, trimmed) {
		t.Fatalf("in %q: got %q, %v; want %q", data, got, fault, want)
	}
}
