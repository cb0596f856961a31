// Package wire has the few primitives that blocks of events and series are packed with.
// Blocks never outlive a run, so their layout is no stored format.
package wire

import "encoding/binary"

// AppendBytes appends b behind its length.
func AppendBytes[T ~[]byte | ~string](dst []byte, b T) []byte {
	if len(b) == 0 { // which saves a call
		return append(dst, 0)
	}
	return append(AppendUint(dst, uint64(len(b))), b...)
}

// AppendUint appends n in as few bytes as it needs.
func AppendUint(dst []byte, n uint64) []byte {
	if n < 0x80 {
		return append(dst, byte(n))
	}
	return binary.AppendUvarint(dst, n)
}

// CutUint reads what AppendUint wrote. It is written to be inlined.
func CutUint(src []byte) (n uint64, rest []byte) {
	for i, shift := 0, 0; ; i, shift = i+1, shift+7 {
		n |= uint64(src[i]&0x7f) << (shift & 63)
		if src[i] < 0x80 {
			return n, src[i+1:]
		}
	}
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
	plain := 0 // where the text that needs no escape began
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			dst = append(append(dst, text[plain:i]...), '\\', c)
			plain = i + 1
		case c < ' ':
			dst = append(append(dst, text[plain:i]...), '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
			plain = i + 1
		}
	}
	return append(append(dst, text[plain:]...), '"')
}
