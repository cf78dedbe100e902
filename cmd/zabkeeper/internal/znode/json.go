package znode

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"
)

// EncodeLine writes v as a line of JSON that is safe on a terminal. The library escapes the control characters of
// ASCII, but not the others, nor the marks that reorder text. A reader of the JSON gets the same strings either way.
func EncodeLine(w io.Writer, v any) error {
	var encoded bytes.Buffer
	e := json.NewEncoder(&encoded)
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		return err
	}
	var line []byte
	rest := encoded.Bytes()
	for i := bytes.IndexFunc(rest, needsEscape); i >= 0; i = bytes.IndexFunc(rest, needsEscape) {
		r, size := utf8.DecodeRune(rest[i:])
		line, rest = fmt.Appendf(append(line, rest[:i]...), `\u%04x`, r), rest[i+size:]
	}
	_, err := w.Write(append(line, rest...))
	return err
}

func needsEscape(r rune) bool { return r >= 0x7f && (unicode.IsControl(r) || Reorders(r)) }

// Reorders reports whether a character could make a terminal show text in another order than it has.
func Reorders(r rune) bool { return unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) }
