// Package wire has the few primitives that blocks of events and series are packed with.
// Blocks never outlive a run, so their layout is no stored format.
package wire

import "encoding/binary"

// AppendBytes appends b behind its length.
func AppendBytes[T ~[]byte | ~string](dst []byte, b T) []byte {
	return append(AppendUint(dst, uint64(len(b))), b...)
}

// AppendUint appends n in as few bytes as it needs.
func AppendUint(dst []byte, n uint64) []byte {
	if n < 0x80 {
		return append(dst, byte(n))
	}
	return binary.AppendUvarint(dst, n)
}

// CutUint reads what AppendUint wrote.
func CutUint(src []byte) (n uint64, rest []byte) {
	if src[0] < 0x80 {
		return uint64(src[0]), src[1:]
	}
	n, size := binary.Uvarint(src)
	return n, src[size:]
}

// CutBytes reads what AppendBytes wrote, without copying it.
func CutBytes(src []byte) (b, rest []byte) {
	n, rest := CutUint(src)
	return rest[:n:n], rest[n:]
}

// AppendQuoted appends text as a JSON string. It escapes only what JSON requires, so one text has
// one spelling, and bytes that are not UTF-8 stay what they were.
func AppendQuoted[T ~[]byte | ~string](dst []byte, text T) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
