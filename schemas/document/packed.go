package document

import (
	"tallyline/schemas/calendar"
	"tallyline/schemas/decimal"
	"tallyline/schemas/wire"
)

// Append packs the version.
func (v *Version) Append(dst []byte) []byte {
	dst = AppendFlag(AppendFlag(v.AppendKey(dst), v.Stored), v.Deleted)
	dst = wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(dst, v.PartyID), v.Currency), v.Status), v.Columns)
	dst = v.TaxRate.Append(v.Amount.AppendBytes(wire.AppendUint(dst, uint64(v.Date))))
	return wire.AppendUint(wire.AppendBytes(v.Position.Version.Append(dst), v.Position.Log), uint64(v.Position.SnapshotAt))
}

// AppendKey packs what all versions of the document share.
func (v *Version) AppendKey(dst []byte) []byte {
	return wire.AppendBytes(append(dst, byte(v.Kind)), v.ID)
}

// Append packs the number.
func (o Optional) Append(dst []byte) []byte {
	if dst = AppendFlag(dst, o.Valid); o.Valid {
		dst = o.AppendBytes(dst)
	}
	return dst
}

// AppendFlag packs a bool.
func AppendFlag(dst []byte, flag bool) []byte {
	if flag {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// Block is what is left of some packed values. It is a string so that the texts in it need no copies.
type Block string

// Version unpacks what Version.Append packed.
func (b *Block) Version(v *Version) {
	v.Kind, v.ID, v.Stored, v.Deleted = Kind(b.Uint()), b.Text(), b.Flag(), b.Flag()
	v.PartyID, v.Currency, v.Status, v.Columns = b.Text(), b.Text(), b.Text(), b.Text()
	v.Date, v.Amount, v.TaxRate = calendar.Day(b.Uint()), b.Decimal(), b.Optional()
	v.Position = Position{Version: b.Optional(), Log: b.Text(), SnapshotAt: int64(b.Uint())}
}

// Uint unpacks what wire.AppendUint packed.
func (b *Block) Uint() (n uint64) {
	for i, s := 0, *b; ; i++ {
		if n |= uint64(s[i]&0x7f) << (7 * i); s[i] < 0x80 {
			*b = s[i+1:]
			return n
		}
	}
}

// Flag unpacks what AppendFlag packed.
func (b *Block) Flag() bool { return b.take(1)[0] == 1 }

// Text unpacks what wire.AppendBytes packed.
func (b *Block) Text() string { return b.take(int(b.Uint())) }

// Decimal unpacks what Decimal.AppendBytes packed.
func (b *Block) Decimal() decimal.Decimal { return decimal.FromBytes([]byte(b.take(decimal.Size))) }

// Optional unpacks what Optional.Append packed.
func (b *Block) Optional() Optional {
	if !b.Flag() {
		return Optional{}
	}
	return Some(b.Decimal())
}

func (b *Block) take(n int) string {
	taken := (*b)[:n]
	*b = (*b)[n:]
	return string(taken)
}
