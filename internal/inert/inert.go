// Package inert keeps text that an observed program chose from moving a cursor,
// forging a line or reordering what surrounds it.
package inert

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clip replaces what is not printable, and cuts the text after limit bytes.
func Clip(text string, limit int) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}

// Escape spells out what is not printable, so that different names stay different.
func Escape(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return text
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
