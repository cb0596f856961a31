package ledger

import (
	"tallyline/schemas/calendar"
	"tallyline/schemas/document"
	"tallyline/schemas/tables"
	"tallyline/schemas/wire"
	"tallyline/transforms/clear/fifo"
)

// Without an index, a party's standing before the run comes from the warehouse, one item for each row.

// AppendAllocation packs a row of the view allocations.
func AppendAllocation(dst []byte, row *tables.Entry) []byte {
	kind, _ := document.KindOf(row.CreditKind)
	dst = append(dst, byte(allocationItem))
	dst = wire.AppendBytes(dst, row.Currency)
	dst = wire.AppendBytes(dst, row.BillID)
	dst = wire.AppendBytes(dst, row.CreditID)
	dst = append(dst, byte(kind))
	dst = document.AppendDecimal(dst, optionalOf(row.Amount).Decimal)
	return document.AppendDecimal(dst, optionalOf(row.TaxDifference).Decimal)
}

func unpackAllocation(b *document.Block) fifo.Allocation {
	return fifo.Allocation{
		Currency:      b.Text(),
		BillID:        b.Text(),
		CreditID:      b.Text(),
		CreditKind:    document.Kind(b.Uint()),
		Amount:        b.Decimal(),
		TaxDifference: b.Decimal(),
	}
}

// AppendBill packs a row of the view bill_status.
func AppendBill(dst []byte, row *tables.BillState) []byte {
	dst = append(dst, byte(billItem))
	dst = wire.AppendBytes(dst, row.Currency)
	dst = wire.AppendBytes(dst, row.BillID)
	dst = document.AppendDecimal(dst, optionalOf(row.Amount).Decimal)
	dst = document.AppendDecimal(dst, optionalOf(row.Open).Decimal)
	dst = wire.AppendUint(dst, uint64(row.Date))
	return document.AppendFlag(dst, row.Held)
}

func unpackBill(b *document.Block) fifo.Bill {
	return fifo.Bill{
		Currency: b.Text(),
		ID:       b.Text(),
		Amount:   b.Decimal(),
		Open:     b.Decimal(),
		Date:     calendar.Day(b.Uint()),
		Held:     b.Flag(),
	}
}

// AppendAccount packs a row of the view arrears.
func AppendAccount(dst []byte, row *tables.AccountState) []byte {
	var oldestOpen calendar.Day
	if row.OldestOpen != nil {
		oldestOpen = *row.OldestOpen
	}
	dst = append(dst, byte(accountItem))
	dst = wire.AppendBytes(dst, row.Currency)
	dst = optionalOf(row.Open).Append(dst)
	dst = optionalOf(row.Credit).Append(dst)
	dst = wire.AppendUint(dst, uint64(oldestOpen))
	return document.AppendFlag(dst, row.Blocked)
}

func unpackAccount(b *document.Block) fifo.Account {
	return fifo.Account{
		Currency:   b.Text(),
		Open:       b.Optional(),
		Credit:     b.Optional(),
		OldestOpen: calendar.Day(b.Uint()),
		Blocked:    b.Flag(),
	}
}
