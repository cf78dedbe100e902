package config

import (
	"fmt"
	"strings"
)

const commandLine = "command line"

// parseFlags sorts the words of a JVM's command line into its -D flags and the
// words that are not flags at all.
func parseFlags(origin string, words []string) (flags []entry, rest []string, err error) {
	for i := 0; i < len(words); i++ {
		word := words[i]
		switch {
		case strings.HasPrefix(word, "-D"):
			key, value, _ := strings.Cut(word, "=")
			flags = append(flags, entry{origin: origin, key: key, value: trim(value)})
		case takesArgument(word):
			i++
		case strings.HasPrefix(word, "@"), strings.HasPrefix(word, "-XX:VMOptionsFile="):
			// To skip it could be to skip a security setting.
			return nil, nil, fmt.Errorf("%s: %q: files of JVM flags are not read; pass its -D flags directly", origin, word)
		case strings.HasPrefix(word, `"-`), strings.HasPrefix(word, `'-`):
			key, _, _ := strings.Cut(word[1:], "=")
			return nil, nil, fmt.Errorf("%s: the flag %q begins with a quotation mark; remove the quotes", origin, key)
		case !strings.HasPrefix(word, "-"):
			rest = append(rest, word)
		}
	}
	return flags, rest, nil
}

// takesArgument reports whether the word after a JVM flag belongs to it.
func takesArgument(flag string) bool {
	switch flag {
	case "-cp", "-classpath", "--class-path", "-p", "--module-path",
		"--add-modules", "--add-opens", "--add-exports", "--add-reads":
		return true
	}
	return false
}
