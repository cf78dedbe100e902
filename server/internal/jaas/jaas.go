// Package jaas reads a Java login configuration. Any word in such a file may be a password, so no
// error quotes the file.
package jaas

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A File holds the entries of each section.
type File map[string][]Entry

// An Entry names a login module and its options.
type Entry struct {
	Line    int
	Module  string
	Options map[string]string
}

// An Error is a fault at a line.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Parse reads a login configuration. It leaves ${property} references in the values, for Expand to
// replace.
func Parse(text string) (File, error) {
	p := &parser{scanner{rest: text, line: 1}}
	file := File{}
	for p.advance(); p.err == nil && p.kind != end; {
		line, name := p.line, p.text("the name of a section")
		if _, repeated := file[name]; repeated {
			return nil, &Error{line, "a second section has this name"}
		}
		file[name] = p.section()
	}
	if p.err != nil {
		return nil, p.err
	}
	return file, nil
}

type parser struct{ scanner }

func (p *parser) section() (entries []Entry) {
	p.punctuation('{', "{ after the name of the section")
	for p.err == nil && p.kind != '}' {
		entries = append(entries, p.entry())
	}
	p.advance()
	p.punctuation(';', "; after the } of the section")
	return entries
}

func (p *parser) entry() Entry {
	e := Entry{Line: p.line, Options: map[string]string{}}
	e.Module = p.text("a login module, or the } that ends the section (only the last option is followed by ;)")
	if !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(p.value)) {
		p.fail("expected required, requisite, sufficient or optional after the login module (only the last option is followed by ;)")
	}
	for p.advance(); p.err == nil && p.kind != ';'; {
		name := p.text("an option, or ; after the last one")
		p.punctuation('=', "= after the name of an option (a value with punctuation needs quotes, and the last option a ;)")
		e.Options[name] = p.text("a value; put it in quotes")
	}
	p.advance()
	return e
}

var property = regexp.MustCompile(`\$\{\{.*?(?:\}\}|$)|\$\{[^}]*\}`)

// Expand replaces each ${name} in a value with that property, and reports whether all of the
// properties are known. As in Java, ${{text}} is left as it is.
func Expand(value string, properties map[string]string) (expanded string, known bool) {
	known = true
	expanded = property.ReplaceAllStringFunc(value, func(reference string) string {
		if strings.HasPrefix(reference, "${{") {
			return reference
		}
		value, ok := properties[reference[2:len(reference)-1]]
		known = known && ok
		return value
	})
	return expanded, known
}

func (p *parser) text(expected string) string {
	value := p.value
	p.punctuation(word, expected)
	return value
}

func (p *parser) punctuation(kind rune, expected string) {
	if p.kind != kind {
		p.fail("expected " + expected)
	}
	p.advance()
}
