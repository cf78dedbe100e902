// Package jaas reads a Java login configuration. Any word in one may be a
// password, so no error quotes the file.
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

// Parse reads text, and replaces each ${name} in a value by that property.
func Parse(text string, properties map[string]string) (File, error) {
	p := &parser{scanner: scanner{rest: text, line: 1}, properties: properties}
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

type parser struct {
	scanner
	properties map[string]string
}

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
		p.expand()
		e.Options[name] = p.text("a value; put it in quotes")
	}
	p.advance()
	return e
}

var property = regexp.MustCompile(`\$\{[^}]*\}`)

func (p *parser) expand() {
	p.value = property.ReplaceAllStringFunc(p.value, func(reference string) string {
		value, known := p.properties[reference[2:len(reference)-1]]
		if !known {
			p.fail("a value has a ${property} that no -D flag sets")
		}
		return value
	})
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
