package config

import (
	"fmt"
	"slices"
	"strings"
)

// This file finds the -D flags, or system properties, in every place where a JVM looks for them.

const (
	serverVariable = "SERVER_JVMFLAGS"
	commandLine    = "command line"
	optionsFile    = "-XX:VMOptionsFile="
)

// readProperties returns the -D flags that a JVM would have if one of Apache's scripts started it
// with the script's own variable, JVMFLAGS and then args. They are in the JVM's order, in which
// the later of two for a key wins. rest has the words of args that are not flags.
func readProperties(variable string, args []string, getenv func(string) string) (flags []entry, rest []string, err error) {
	var r propertyReader
	r.quoted("JAVA_TOOL_OPTIONS", getenv("JAVA_TOOL_OPTIONS"), namesOptionsFile)
	r.quoted("JDK_JAVA_OPTIONS", getenv("JDK_JAVA_OPTIONS"), namesArgFile)
	for _, name := range []string{variable, "JVMFLAGS"} { // Apache's script lets the shell split these at blanks, which keeps any quotes.
		r.words(name, strings.Fields(getenv(name)), namesArgFile)
	}
	r.words(commandLine, args, namesAnything)
	r.quoted("_JAVA_OPTIONS", getenv("_JAVA_OPTIONS"), namesOptionsFile)
	return r.flags, r.rest, r.err
}

// A reach says which files a list of flags may name. Each value allows what those before it allow.
type reach int

const (
	namesNothing     reach = iota
	namesOptionsFile       // -XX:VMOptionsFile=file
	namesArgFile           // @file
	namesAnything          // zoo.cfg
)

// A propertyReader collects -D flags, and keeps its first error. No error quotes a stray word,
// because the word may be the end of a password.
type propertyReader struct {
	flags []entry
	rest  []string
	err   error
}

func (r *propertyReader) fail(origin, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s: %w", origin, fmt.Errorf(format, args...))
	}
}

func (r *propertyReader) quoted(origin, text string, may reach) {
	words, closed := splitOptions(text)
	if !closed {
		r.fail(origin, "a quotation mark is not closed")
	}
	r.words(origin, words, may)
}

func (r *propertyReader) file(origin, name string) string {
	text, err := readFile(name)
	if err != nil {
		r.fail(origin, "a file of flags: %w", err)
	} else if slices.Contains(text, 0) {
		r.fail(name, notText)
	}
	return strings.TrimPrefix(string(text), byteOrderMark)
}

func (r *propertyReader) words(origin string, words []string, may reach) {
	for i := 0; i < len(words) && r.err == nil; i++ {
		switch word := words[i]; {
		case strings.HasPrefix(word, "-D"):
			key, value, _ := strings.Cut(word, "=")
			r.flags = append(r.flags, entry{source: fromProperty, origin: origin, key: key, value: value})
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
		case strings.HasPrefix(word, "--") && isSettingFlag(word):
			flag, _, _ := strings.Cut(word, "=")
			r.fail(origin, "%s is read only on the command line itself", flag)
		case strings.HasPrefix(word, "-"): // Any other flag of a JVM is ignored.
		case may == namesAnything:
			r.rest = append(r.rest, word)
		case strings.HasSuffix(origin, "JVMFLAGS"):
			r.fail(origin, "a word does not begin with -; flags are separated by blanks, so a value cannot have any")
		default:
			r.fail(origin, "a word does not begin with -; a value with blanks needs quotes")
		}
	}
}

func isSettingFlag(word string) bool {
	flag, _, _ := strings.Cut(word, "=")
	return Reader{}.newLoader().spelling(flagOf, "-").nameOf(flag) != ""
}

// isJVMOption reports whether a JVM has an option of this name, among those that begin with --.
func isJVMOption(flag string) bool {
	switch flag {
	case "--", "--enable-preview", "--illegal-access", "--illegal-native-access", "--sun-misc-unsafe-memory-access",
		"--finalization", "--show-version", "--show-module-resolution", "--disable-@files":
		return true
	}
	return takesArgument(flag)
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
