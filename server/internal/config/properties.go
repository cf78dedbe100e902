package config

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
)

const (
	maxFileSize   = 1 << 20
	maxEntries    = 5000
	byteOrderMark = "\xef\xbb\xbf"
	blanks        = " \t\f"
)

func readFile(name string) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s: larger than 1 MiB, so not a configuration file", name)
	}
	return text, err
}

// A line is a logical line of a properties file, which may be continued over several physical
// lines. The library parses a line's content, but does not say where in the file it is. Messages
// and the rewriting of zoo.cfg both need that.
type line struct {
	number int
	raw    []byte // As in the file, with continuations and line endings.
	joined []byte // Without continuations and line endings. It is empty for a comment or a blank line.
	open   bool   // It ends in a backslash that the next line would continue.
}

func splitLines(text []byte) []line {
	var lines []line
	for number := 1; len(text) > 0; number++ {
		var raw []byte
		raw, text = cutLine(text)
		// Files that were joined with cat can have a byte order mark in the middle.
		raw = bytes.TrimPrefix(raw, []byte(byteOrderMark))
		if len(lines) == 0 || !lines[len(lines)-1].open {
			lines = append(lines, line{number: number})
		}
		l := &lines[len(lines)-1]
		l.raw = append(l.raw, raw...)
		body := bytes.TrimLeft(bytes.TrimRight(raw, "\r\n"), blanks)
		if len(l.joined) == 0 && bytes.IndexAny(body, "#!") == 0 {
			body = nil
		}
		l.open = (len(body)-len(bytes.TrimRight(body, `\`)))%2 == 1
		if l.open {
			body = body[:len(body)-1]
		}
		l.joined = append(l.joined, body...)
	}
	return lines
}

// cutLine cuts text after its first LF, CRLF or CR.
func cutLine(text []byte) (first, rest []byte) {
	i := bytes.IndexAny(text, "\r\n")
	if i < 0 {
		return text, nil
	}
	if bytes.HasPrefix(text[i:], []byte("\r\n")) {
		i++
	}
	return text[:i+1], text[i+1:]
}

// parse returns the line's entry, whose key is empty for a comment or a blank line. Errors do not
// quote the line, because it may hold a secret.
func (l line) parse(file string) (entry, error) {
	e := entry{origin: file, line: l.number}
	switch {
	case len(l.joined) == 0:
		return e, nil
	case bytes.IndexByte(l.joined, 0) >= 0:
		return e, e.errorf(notText)
	case l.joined[0] == '=' || l.joined[0] == ':':
		e.key, e.alone = masked, true // Apache takes it for a setting with an empty name.
		return e, nil
	}
	loader := properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}
	p, err := loader.LoadBytes(l.joined)
	if err != nil {
		e.key = string(l.joined[:bytes.IndexAny(append(slices.Clip(l.joined), '='), "=:"+blanks)])
		return e, e.errorf(`\u must be followed by four hex digits; write a backslash as \\`)
	}
	e.alone = !bytes.ContainsAny(bytes.TrimRight(l.joined, blanks), "=:"+blanks)
	e.latin1 = slices.ContainsFunc(l.joined, func(b byte) bool { return b >= utf8.RuneSelf })
	for key, value := range p.Map() { // A single line has just one key.
		e.key, e.value = trim(key), trim(value)
	}
	if strings.ContainsRune(e.value, utf8.RuneError) {
		return e, e.errorf(`characters beyond \uFFFF are not supported`)
	}
	return e, nil
}

const notText = "the file has NUL bytes, so it is UTF-16 or not text at all; save it as UTF-8 or ISO-8859-1"

// parseLines returns the entries of a properties file in their order, with any repeats.
func parseLines(file string, text []byte) ([]entry, error) {
	var entries []entry
	for _, l := range splitLines(text) {
		e, err := l.parse(file)
		if err != nil {
			return nil, err
		}
		if e.key != "" {
			entries = append(entries, e)
		}
		if len(entries) > maxEntries {
			return nil, fmt.Errorf("%s: more than %d settings, so not a configuration file", file, maxEntries)
		}
	}
	return entries, nil
}

// parseEntries returns the last entry for each key, in the order of the file.
func parseEntries(file string, text []byte) ([]entry, error) {
	entries, err := parseLines(file, text)
	last := map[string]int{}
	for _, e := range entries {
		last[e.key] = e.line
	}
	return slices.DeleteFunc(entries, func(e entry) bool { return last[e.key] != e.line }), err
}

func readEntries(file string) ([]entry, error) {
	text, err := readFile(file)
	if err != nil {
		return nil, err
	}
	return parseEntries(file, text)
}

// noBreakSpaces returns a Replacer that turns no-break spaces into blanks, whether they were saved
// as UTF-8 or as ISO-8859-1. They come with text that is pasted from a web page.
func noBreakSpaces() *strings.Replacer {
	return strings.NewReplacer("\u00c2\u00a0", " ", "\u00a0", " ")
}

// trim removes what Java's String.trim does.
func trim(s string) string { return strings.TrimFunc(s, func(r rune) bool { return r <= ' ' }) }
