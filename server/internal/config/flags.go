package config

import (
	"fmt"
	"slices"
	"strings"
)

const (
	commandLine = "command line"
	optionsFile = "-XX:VMOptionsFile="
)

// readFlags returns the -D flags that a JVM would have, if one of Apache's scripts
// started it with the script's variable, JVMFLAGS and then args. Of two flags for
// one key the later counts. rest has the words of args that are no flags.
func readFlags(variable string, args []string, getenv func(string) string) (flags []entry, rest []string, err error) {
	var r flagReader
	r.quoted("JAVA_TOOL_OPTIONS", getenv("JAVA_TOOL_OPTIONS"), namesOptionsFile)
	r.quoted("JDK_JAVA_OPTIONS", getenv("JDK_JAVA_OPTIONS"), namesArgFile)
	for _, name := range []string{variable, "JVMFLAGS"} { // The shell parts these at blanks, and keeps their quotes.
		r.words(name, strings.Fields(getenv(name)), namesArgFile)
	}
	r.words(commandLine, args, namesAnything)
	r.quoted("_JAVA_OPTIONS", getenv("_JAVA_OPTIONS"), namesOptionsFile)
	return r.flags, r.rest, r.err
}

// A reach says what a list of flags may name beside flags. Each includes those before it.
type reach int

const (
	namesNothing     reach = iota
	namesOptionsFile       // -XX:VMOptionsFile=file
	namesArgFile           // @file
	namesAnything          // zoo.cfg
)

// A flagReader keeps its first error. None quotes a stray word, which may be the end of a password.
type flagReader struct {
	flags []entry
	rest  []string
	err   error
}

func (r *flagReader) fail(origin, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s: %w", origin, fmt.Errorf(format, args...))
	}
}

func (r *flagReader) quoted(origin, text string, may reach) {
	words, closed := splitOptions(text)
	if !closed {
		r.fail(origin, "a quotation mark is not closed")
	}
	r.words(origin, words, may)
}

func (r *flagReader) file(origin, name string) string {
	text, err := readFile(name)
	if err != nil {
		r.fail(origin, "a file of flags: %w", err)
	} else if slices.Contains(text, 0) {
		r.fail(name, notText)
	}
	return strings.TrimPrefix(string(text), byteOrderMark)
}

func (r *flagReader) words(origin string, words []string, may reach) {
	for i := 0; i < len(words) && r.err == nil; i++ {
		switch word := words[i]; {
		case strings.HasPrefix(word, "-D"):
			key, value, _ := strings.Cut(word, "=")
			r.flags = append(r.flags, entry{origin: origin, key: key, value: value})
		case takesArgument(word):
			i++
		case strings.HasPrefix(word, optionsFile) && may >= namesOptionsFile:
			name := word[len(optionsFile):]
			r.quoted(name, r.file(origin, name), namesNothing)
		case strings.HasPrefix(word, optionsFile):
			r.fail(origin, "as in Java, a file that %s names cannot name another", optionsFile)
		case strings.HasPrefix(word, "@") && may >= namesArgFile:
			r.words(word[1:], splitArgFile(r.file(origin, word[1:])), namesOptionsFile)
		case strings.HasPrefix(word, "@"):
			r.fail(origin, "as in Java, @file is read only on the command line, in JVMFLAGS and in JDK_JAVA_OPTIONS")
		case strings.HasPrefix(word, `"-`), strings.HasPrefix(word, `'-`):
			key, _, _ := strings.Cut(word[1:], "=")
			r.fail(origin, "the flag %q begins with a quotation mark; remove the quotes", key)
		case strings.HasPrefix(word, "-"):
		case may == namesAnything:
			r.rest = append(r.rest, word)
		case strings.HasSuffix(origin, "JVMFLAGS"):
			r.fail(origin, "a word does not begin with -; flags are parted by blanks, so a value cannot have any")
		default:
			r.fail(origin, "a word does not begin with -; a value with blanks needs quotes")
		}
	}
}

// takesArgument reports whether the word after a JVM flag belongs to it.
func takesArgument(flag string) bool {
	switch flag {
	case "-cp", "-classpath", "--class-path", "-p", "--module-path", "--upgrade-module-path", "--patch-module",
		"--add-modules", "--limit-modules", "--add-opens", "--add-exports", "--add-reads", "--enable-native-access":
		return true
	}
	return false
}
