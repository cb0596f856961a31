package document

import (
	"math"

	"tallyline/schemas/calendar"
	"tallyline/schemas/decimal"
	"tallyline/schemas/wire"
)

// Append packs the version, but for its key.
func (v *Version) Append(dst []byte) []byte {
	dst = AppendFlag(dst, v.Stored)
	dst = AppendFlag(dst, v.Deleted)
	dst = wire.AppendBytes(dst, v.PartyID)
	dst = wire.AppendBytes(dst, v.Currency)
	dst = wire.AppendBytes(dst, v.Status)
	dst = wire.AppendBytes(dst, v.Columns)
	dst = wire.AppendUint(dst, uint64(v.Date))
	dst = AppendDecimal(dst, v.Amount)
	dst = v.TaxRate.Append(dst)
	dst = wire.AppendUint(dst, uint64(v.Source))
	dst = wire.AppendUint(dst, uint64(v.Mapping))
	dst = v.Position.Version.Append(dst)
	dst = wire.AppendBytes(dst, v.Position.Log)
	return wire.AppendUint(dst, uint64(v.Position.SnapshotAt))
}

// AppendKey packs what all versions of the document share.
func (v *Version) AppendKey(dst []byte) []byte {
	return append(append(dst, byte(v.Kind)), v.ID...)
}

// Append packs the number.
func (o Optional) Append(dst []byte) []byte {
	dst = AppendFlag(dst, o.Valid)
	if o.Valid {
		dst = AppendDecimal(dst, o.Decimal)
	}
	return dst
}

// AppendDecimal packs a number, the usual ones in a few bytes.
func AppendDecimal(dst []byte, d decimal.Decimal) []byte {
	if n, ok := d.TenThousandths(); ok && n < math.MaxUint64 {
		return wire.AppendUint(dst, n+1)
	}
	return d.AppendBytes(append(dst, 0))
}

// AppendFlag packs a bool.
func AppendFlag(dst []byte, flag bool) []byte {
	if flag {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// Unpacker unpacks the versions of one document at a time, and reuses its memory for the next.
type Unpacker struct {
	values   []Version
	pointers []*Version
}

// Unpack takes a document's key, and bodies that each hold any number of packed versions.
func (u *Unpacker) Unpack(key string, bodies ...string) []*Version {
	u.values = u.values[:0]
	u.pointers = u.pointers[:0]
	for _, body := range bodies {
		for block := Block(body); block != ""; {
			u.values = append(u.values, Version{})
			block.Version(key, &u.values[len(u.values)-1])
		}
	}
	for i := range u.values {
		u.pointers = append(u.pointers, &u.values[i])
	}
	return u.pointers
}

// Block is what is left of some packed values. It is a string so that the texts in it need no copies.
type Block string

// Version unpacks what Version.Append packed, for the document of a key.
func (b *Block) Version(key string, v *Version) {
	v.Kind = Kind(key[0])
	v.ID = key[1:]
	v.Stored = b.Flag()
	v.Deleted = b.Flag()
	v.PartyID = b.Text()
	v.Currency = b.Text()
	v.Status = b.Text()
	v.Columns = b.Text()
	v.Date = calendar.Day(b.Uint())
	v.Amount = b.Decimal()
	v.TaxRate = b.Optional()
	v.Source = Source(b.Uint())
	v.Mapping = int64(b.Uint())
	v.Position = Position{Version: b.Optional(), Log: b.Text(), SnapshotAt: int64(b.Uint())}
}

// Uint unpacks what wire.AppendUint packed.
func (b *Block) Uint() (n uint64) {
	for i, s := 0, *b; ; i++ {
		n |= uint64(s[i]&0x7f) << (7 * i)
		if s[i] < 0x80 {
			*b = s[i+1:]
			return n
		}
	}
}

// Flag unpacks what AppendFlag packed.
func (b *Block) Flag() bool { return b.take(1)[0] == 1 }

// Text unpacks what wire.AppendBytes packed.
func (b *Block) Text() string { return b.take(int(b.Uint())) }

// Decimal unpacks what AppendDecimal packed.
func (b *Block) Decimal() decimal.Decimal {
	if n := b.Uint(); n > 0 {
		return decimal.FromTenThousandths(n - 1)
	}
	return decimal.FromBytes([]byte(b.take(decimal.Size)))
}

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
