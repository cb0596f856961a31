package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestTheSettlementDemoIsTheManualsExample(t *testing.T) {
	var out strings.Builder
	d := demoRun{cmd: new(cobra.Command), dir: t.TempDir()}
	d.cmd.SetOut(&out)
	d.cmd.SetContext(t.Context())
	if err := os.WriteFile(filepath.Join(d.dir, "tallyline.yaml"), []byte("settlement: {}"), 0o666); err != nil {
		t.Fatal(err)
	}
	if err := demonstrateSettlement(d.cmd, d.dir, d.call); err != nil {
		t.Fatal(err)
	}
	for _, row := range []string{
		`acme-jan\W+INV-1\W+1060\W+29.13`,
		`acme-jan\W+1060\W+530\W+530\W+false`,
		`bolt-jan\W+500\W+500\W+0\W+true`,
	} {
		if !regexp.MustCompile(row).MatchString(out.String()) {
			t.Errorf("no row is like %s in:\n%s", row, &out)
		}
	}
	if page, err := os.ReadFile("../../docs/settlement.md"); err != nil ||
		!strings.Contains(string(page), demoDocuments) {
		t.Errorf("docs/settlement.md does not have the demo's documents (%v)", err)
	}
}
