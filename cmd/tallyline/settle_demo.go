package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

// The worked example of docs/settlement.md.
const (
	demoDocuments = `kind,id,party_id,date,amount,currency,status,tax_rate,version
bill,acme-jan,acme,2026-01-31,1060,CNY,,0.06,1
bill,acme-feb,acme,2026-02-28,2120,CNY,,0.06,1
invoice,INV-1,acme,2026-02-10,1060,CNY,verified,0.03,1
invoice,INV-2,acme,2026-03-10,1500,CNY,verified,0.06,1
bill,bolt-jan,bolt,2026-01-31,500,CNY,,0.06,1
payment,PAY-1,bolt,2026-02-20,600,CNY,paid,,1
`
	demoReversal = `{"kind":"invoice","id":"INV-2","party_id":"acme","date":"2026-03-10","amount":1500,` +
		`"currency":"CNY","status":"reversed","version":2}
{"kind":"invoice","id":"INV-1","party_id":"acme","date":"2026-02-10","amount":530,` +
		`"currency":"CNY","status":"verified","tax_rate":0.03,"version":2}
`
)

// demonstrateSettlement clears shares of fees, and then takes back some credit. It writes two files
// into dir. call returns a command's arguments, with a config and a warehouse.
func demonstrateSettlement(cmd *cobra.Command, dir string, call func(name string, args ...string) []string) error {
	documents := filepath.Join(dir, "fee-shares.csv")
	reversal := filepath.Join(dir, "reversal.jsonl")
	err := errors.Join(
		os.WriteFile(documents, []byte(demoDocuments), 0o666),
		os.WriteFile(reversal, []byte(demoReversal), 0o666),
	)
	if err != nil {
		return err
	}
	for _, args := range [][]string{
		call("settle", "--input="+documents, "--as-of=2026-03-31"),
		call("query", "SELECT party, bill_id, credit_id, amount, tax_difference "+
			"FROM allocations ORDER BY party, credit_id"),
		call("settle", "--input="+reversal, "--as-of=2026-04-01"),
		call("query", "SELECT party, bill_id, amount, cleared, open_amount, payable "+
			"FROM bill_status ORDER BY party, date"),
	} {
		if err := demonstrate(cmd, args); err != nil {
			return err
		}
	}
	return nil
}
