// Package clear has the Beam steps of settlement.
//
//	ReadFiles, and ReadIndex or ReadExports (a run over files); or Ticks (a change stream)
//	     │ versions, by document          │ what else is stored, by party
//	  Resolve ────────────────────────────┼──► new versions, rejects
//	     └───────────────┬────────────────┘
//	                  Parties ───────────────► entries, bill states, arrears
//	                     │
//	                  Finish
//
// An element is a batch of packed items, each a key and a body. A step spreads it over a
// workerPool, writes its rows to files, and saves a Report for the launching program.
//
// The steps are thin. The packages beneath them do not use Beam: mapping reads documents from
// rows, ledger decides their part in clearing, fifo is the rule that clears a party, and
// diskindex finds stored documents.
package clear
