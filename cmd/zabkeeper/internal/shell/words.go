// Package shell reads the lines of "zabkeeper shell", from a terminal or from a script, and splits
// them into words. It knows nothing of commands or servers.
package shell

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// operators begin a pipe, a redirection or another command in other shells. Here they are refused
// at the start of a word, because "create /a >file" would otherwise store ">file".
const operators = "|<>;&"

// A word is one argument, without its quotes.
type word struct {
	text       string
	start, end int // Where it was typed, in bytes.
}

// Split returns the words of a line. Single quotes keep everything. Double quotes take the escapes
// of Go, so that a name which a command has printed in quotes can be pasted. Outside quotes, a
// backslash keeps the next character, and a # at the start of a word begins a comment.
func Split(line string) ([]string, error) {
	words, err := scan(line)
	if err != nil {
		return nil, err
	}
	for _, w := range words {
		if first := line[w.start]; strings.IndexByte(operators, first) >= 0 {
			return nil, fmt.Errorf("there are no pipes, redirections or lists of commands here; put %c in quotes if it is text", first)
		}
	}
	return texts(words), nil
}

func texts(words []word) []string {
	list := make([]string, len(words))
	for i, w := range words {
		list[i] = w.text
	}
	return list
}

// scan also returns a last word that is unfinished, with the error, since it may be completed.
func scan(line string) (words []word, err error) {
	for at := 0; err == nil; {
		at = len(line) - len(strings.TrimLeft(line[at:], " \t"))
		if at == len(line) || line[at] == '#' {
			break
		}
		var text, rest string
		text, rest, err = scanWord(line[at:])
		words = append(words, word{text, at, len(line) - len(rest)})
		at = len(line) - len(rest)
	}
	return words, err
}

func scanWord(rest string) (text, after string, err error) {
	var b []byte
	var quote byte
	for rest != "" && (quote != 0 || rest[0] != ' ' && rest[0] != '\t') {
		switch c := rest[0]; {
		case quote == 0 && (c == '\'' || c == '"'):
			quote, rest = c, rest[1:]
		case quote != 0 && c == quote:
			quote, rest = 0, rest[1:]
		case c == '\\' && quote == '"':
			b, rest = unescape(b, rest)
		case c == '\\' && quote == 0:
			if len(rest) == 1 {
				return string(b), "", errors.New("the line ends in a backslash, but a command has to fit on one line")
			}
			b, rest = append(b, rest[1]), rest[2:]
		default:
			b, rest = append(b, c), rest[1:]
		}
	}
	if quote != 0 {
		err = fmt.Errorf("the closing %c is missing", quote)
	}
	return string(b), rest, err
}

// unescape appends what the escape at the start of rest stands for. A backslash that begins no
// escape stands for itself, as in a regular expression.
func unescape(b []byte, rest string) ([]byte, string) {
	r, isRune, after, err := strconv.UnquoteChar(rest, '"')
	switch {
	case err != nil:
		return append(b, '\\'), rest[1:]
	case isRune:
		return utf8.AppendRune(b, r), after
	}
	return append(b, byte(r)), after
}

// Quote returns printable text that Split takes for this one word.
func Quote(text string) string {
	needsQuotes := func(r rune) bool {
		return !unicode.IsPrint(r) || r == utf8.RuneError || strings.ContainsRune(` '"\#`+operators, r)
	}
	if text == "" || strings.ContainsFunc(text, needsQuotes) {
		return strconv.Quote(text)
	}
	return text
}

// Join undoes Split.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, w := range words {
		quoted[i] = Quote(w)
	}
	return strings.Join(quoted, " ")
}
