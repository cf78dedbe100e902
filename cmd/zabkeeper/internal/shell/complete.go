package shell

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Completer returns the words that begin with partial and may follow the words before it. A word
// that ends in a slash is not finished.
type Completer func(before []string, partial string) []string

// mostListed keeps a znode with very many children from flooding the terminal.
const mostListed = 100

// complete extends the last word of head, which is the line up to the cursor. If several words fit
// and it can add nothing, it returns them as choices.
func (c Completer) complete(head string) (longer string, choices []string) {
	words, _ := scan(head) // An open quote is usual in a word that is still being typed.
	last := word{start: len(head)}
	if n := len(words) - 1; n >= 0 && words[n].end == len(head) {
		words, last = words[:n], words[n]
	}
	found := c(texts(words), last.text)
	if len(found) == 0 {
		return head, nil
	}
	common := commonPrefix(slices.Min(found), slices.Max(found))
	switch {
	case len(found) == 1 && !strings.HasSuffix(common, "/"):
		return head[:last.start] + Quote(common) + " ", nil
	case len(common) > len(last.text):
		return head[:last.start] + Quote(common), nil
	}
	return head, found
}

func commonPrefix(a, b string) string {
	for !strings.HasPrefix(b, a) {
		_, size := utf8.DecodeLastRuneInString(a)
		a = a[:len(a)-size]
	}
	return a
}

// columns lays out the last names of the choices for a terminal of the given width.
func columns(choices []string, width int) string {
	var names []string
	widest := 0
	for _, choice := range choices[:min(len(choices), mostListed)] {
		name := Quote(choice[strings.LastIndexByte(strings.TrimSuffix(choice, "/"), '/')+1:])
		names, widest = append(names, name), max(widest, utf8.RuneCountInString(name)+2)
	}
	var b strings.Builder
	for row := range slices.Chunk(names, max(1, width/widest)) {
		for _, name := range row[:len(row)-1] {
			fmt.Fprintf(&b, "%-*s", widest, name)
		}
		fmt.Fprintln(&b, row[len(row)-1])
	}
	if more := len(choices) - len(names); more > 0 {
		fmt.Fprintf(&b, "and %d more\n", more)
	}
	return b.String()
}
