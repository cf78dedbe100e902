package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/interp"
)

// grep ends with 1 if no line is chosen, and with 2 after an error.
func grep(args []string) error {
	flags := newFlags("grep")
	patterns := flags.StringArrayP("regexp", "e", nil, "a pattern")
	extended := flags.BoolP("extended-regexp", "E", false, "patterns are extended regular expressions")
	fixed := flags.BoolP("fixed-strings", "F", false, "patterns are plain text")
	anyCase := flags.BoolP("ignore-case", "i", false, "ignore case")
	invert := flags.BoolP("invert-match", "v", false, "choose the lines that do not match")
	word := flags.BoolP("word-regexp", "w", false, "match whole words")
	whole := flags.BoolP("line-regexp", "x", false, "match whole lines")
	count := flags.BoolP("count", "c", false, "print only the number of lines")
	quiet := flags.BoolP("quiet", "q", false, "print nothing")
	silent := flags.BoolP("no-messages", "s", false, "do not say why it failed")
	fail := func(err error) error {
		if !*silent {
			fmt.Fprintln(os.Stderr, "grep:", err)
		}
		return interp.ExitStatus(2)
	}
	err := flags.Parse(args)
	files := flags.Args()
	if len(*patterns) == 0 && len(files) > 0 {
		*patterns, files = []string{files[0]}, files[1:]
	}
	if err != nil || len(*patterns) == 0 || len(files) > 1 {
		return fail(errors.New("give a pattern, and at most one file"))
	}
	for i, pattern := range *patterns {
		if *fixed {
			(*patterns)[i] = regexp.QuoteMeta(pattern)
		} else if !*extended {
			(*patterns)[i] = fromBasic(pattern)
		}
	}
	pattern := "(?:" + strings.Join(*patterns, "|") + ")"
	if *whole {
		pattern = "^" + pattern + "$"
	} else if *word {
		pattern = `(?:^|\W)` + pattern + `(?:\W|$)`
	}
	if *anyCase {
		pattern = "(?i)" + pattern
	}
	matcher, err := regexp.Compile(pattern)
	if err != nil {
		return fail(err)
	}
	in := os.Stdin
	if len(files) == 1 {
		if in, err = os.Open(files[0]); err != nil {
			return fail(err)
		}
	}
	chosen, lines := 0, bufio.NewScanner(in)
	for lines.Buffer(nil, 64<<20); lines.Scan(); {
		if matcher.Match(lines.Bytes()) == *invert {
			continue
		}
		if chosen++; *quiet {
			return nil
		} else if !*count {
			fmt.Println(lines.Text())
		}
	}
	if err := lines.Err(); err != nil {
		return fail(err)
	}
	if *count && !*quiet {
		fmt.Println(chosen)
	}
	if chosen == 0 {
		return interp.ExitStatus(1)
	}
	return nil
}

// fromBasic turns a basic regular expression into an extended one. In a basic one, the characters
// ( ) { } | + ? are operators only after a backslash.
func fromBasic(pattern string) string {
	return regexp.MustCompile(`\\.|[(){}|+?]`).ReplaceAllStringFunc(pattern, func(token string) string {
		if len(token) == 1 {
			return `\` + token
		} else if strings.ContainsAny(token[1:], "(){}|+?") {
			return token[1:]
		}
		return token
	})
}
