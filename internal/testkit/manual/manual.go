// Package manual generates the pages under docs/reference from the code, and fails a test when a
// stored page is stale. Its own test checks the links of every Markdown file.
package manual

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the pages under docs/reference")

const updateCommand = "go test ./cmd/tallyline ./schemas/tables -run TestReference -update"

// Page collects the Markdown of one reference page.
type Page struct {
	t    *testing.T
	text strings.Builder
}

// NewPage starts a page. The source tells a reader what to edit in place of the page.
func NewPage(t *testing.T, title, source string) *Page {
	p := &Page{t: t}
	fmt.Fprintf(&p.text, "# %s\n", title)
	p.Paragraph("Generated from %s. Do not edit; run `%s`.", source, updateCommand)
	return p
}

// Paragraph adds a heading or a block of text.
func (p *Page) Paragraph(format string, args ...any) {
	fmt.Fprintf(&p.text, "\n"+format+"\n", args...)
}

// Table starts a table.
func (p *Page) Table(headers ...string) {
	p.text.WriteString("\n")
	p.Row(headers...)
	p.text.WriteString(strings.Repeat("|---", len(headers)) + "|\n")
}

// Row adds a row to the last table.
func (p *Page) Row(cells ...string) {
	for _, cell := range cells {
		oneLine := strings.Join(strings.Fields(cell), " ")
		fmt.Fprintf(&p.text, "| %s ", strings.ReplaceAll(oneLine, "|", `\|`))
	}
	p.text.WriteString("|\n")
}

// Check compares the page with the file of that name, or rewrites the file under -update.
func (p *Page) Check(name string) {
	p.t.Helper()
	path := filepath.Join(moduleRoot(p.t), "docs", "reference", name)
	if *update && !p.t.Failed() {
		must(p.t, os.WriteFile(path, []byte(p.text.String()), 0o666))
	}
	stored, err := os.ReadFile(path)
	must(p.t, err)
	if diff := cmp.Diff(string(stored), p.text.String()); diff != "" {
		p.t.Errorf("%s is stale; run %s (-stored +generated):\n%s", name, updateCommand, diff)
	}
}

// Code sets each word as code, and joins them with commas.
func Code(words ...string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func moduleRoot(t *testing.T) string {
	t.Helper()
	dir, err := os.Getwd()
	must(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("the test runs outside the module")
	return ""
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
