package config

import (
	"regexp"
	"strings"
)

// This file has the two ways in which a JVM splits text into words.

var (
	option       = regexp.MustCompile(`(?:[^\s\v"']|"[^"]*"|'[^']*')+|["']`)
	optionQuotes = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
)

// splitOptions reads a variable such as JAVA_TOOL_OPTIONS, or the file of
// -XX:VMOptionsFile. Quotes keep blanks in a word. There are no escapes or comments.
func splitOptions(text string) (words []string, closed bool) {
	for _, word := range option.FindAllString(text, -1) {
		if word == `"` || word == `'` {
			return nil, false
		}
		words = append(words, optionQuotes.ReplaceAllString(word, "$1$2"))
	}
	return words, true
}

var (
	// A piece of an @file is blanks, text in quotes, a comment, or other text. As in Java, unquoted
	// text right before a # is dropped with the comment.
	argPiece = regexp.MustCompile(`(\s+)` +
		`|"((?:[^"\\\r\n]|\\[\r\n]\s*|\\.)*)"?|'((?:[^'\\\r\n]|\\[\r\n]\s*|\\.)*)'?` +
		`|[^\s"'#]*#[^\r\n]*\s*|([^\s"'#]+)`)
	argEscape = regexp.MustCompile(`\\[\r\n]\s*|\\.`)
)

// splitArgFile reads an @file. Quoted text ends with its line, unless a backslash continues the
// line. A backslash is an escape only inside quotes.
func splitArgFile(text string) (words []string) {
	var word string
	for _, piece := range argPiece.FindAllStringSubmatch(text+"\n", -1) {
		word += argEscape.ReplaceAllStringFunc(piece[2]+piece[3], unescapeArg) + piece[4]
		if piece[1] != "" && word != "" {
			words, word = append(words, word), ""
		}
	}
	if word != "" {
		words = append(words, word)
	}
	return words
}

func unescapeArg(sequence string) string {
	if i := strings.Index("nrtf", sequence[1:]); i >= 0 {
		return "\n\r\t\f"[i : i+1]
	}
	if sequence[1] == '\r' || sequence[1] == '\n' {
		return ""
	}
	return sequence[1:]
}
