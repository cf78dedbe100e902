package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
)

// This file turns a command's error into an exit status, and into JSON.

const (
	statusFailure     = 1
	statusUsage       = 2 // Apache exits with 2 for wrong arguments or settings.
	statusNoNode      = 3
	statusNoAuth      = 4
	statusUnreachable = 5
)

// A failure is what a command that failed prints under --json.
type failure struct {
	Error      string       `json:"error"`
	Code       client.Cause `json:"code"`
	Status     int          `json:"status"`
	Unreadable []string     `json:"unreadable,omitempty"`
	Line       int          `json:"line,omitempty"` // The line of a script for the shell.
}

// A usageError means that a command line is wrong.
type usageError struct{ error }

// An escapedError cannot act on a terminal, whichever names from a server or a file it repeats.
type escapedError struct{ error }

func (e escapedError) Error() string {
	var text strings.Builder
	for _, r := range e.error.Error() {
		if quoted := strconv.QuoteRune(r); strconv.IsPrint(r) || r == '\n' || r == '\t' {
			text.WriteRune(r)
		} else {
			text.WriteString(quoted[1 : len(quoted)-1])
		}
	}
	return text.String()
}

// escapeErrors has a command and those below it fail with an escapedError, since cobra prints an error as it is.
func escapeErrors(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := run(cmd, args); err != nil {
				return escapedError{err}
			}
			return nil
		}
	}
	for _, below := range cmd.Commands() {
		escapeErrors(below)
	}
}

func failureOf(err error) failure {
	_, isUsage := errors.AsType[usageError](err)
	f := failure{Error: err.Error(), Code: cmp.Or(client.CauseOf(err), "failure"), Status: statusFailure}
	switch {
	case isUsage:
		f.Code, f.Status = "usage", statusUsage
	case f.Code == notCompared:
		f.Status = statusUsage // As for diff(1), since 1 means that there are differences.
	case f.Code == client.NoNode:
		f.Status = statusNoNode
	case f.Code == client.NoAuth:
		f.Status = statusNoAuth
	case f.Code == client.Unreachable, f.Code == client.ConnectionLoss:
		f.Status = statusUnreachable
	}
	if skipped, ok := errors.AsType[client.Unreadable](err); ok {
		f.Unreadable = skipped.Paths()
	}
	if at, ok := errors.AsType[lineError](err); ok {
		f.Line = at.line
	}
	return f
}

// asksForJSON reads the command line itself, since parsing may fail before it gets to --json.
func asksForJSON(args []string) (asks bool) {
	for _, arg := range args {
		if arg == "--" {
			break
		}
		if name, value, _ := strings.Cut(arg, "="); name == "--json" {
			asks, _ = strconv.ParseBool(cmp.Or(value, "true"))
		}
	}
	return asks
}

// explainFlag rewrites the error for a flag's invalid value to say what the flag takes. The
// library's own message names a Go function.
func explainFlag(_ *cobra.Command, err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	flag := invalid.GetFlag()
	wanted, ok := map[string]string{
		"bool": "true or false", "duration": "a time with its unit, such as 500ms, 30s or 1h",
		"int": "a whole number", "int64": "a whole number", "int32": "a whole number of at most 2147483647",
		"uint": "a whole number that is not negative", "uint32": "a whole number from 0 to 4294967295",
	}[flag.Value.Type()]
	if !ok {
		return err
	}
	return fmt.Errorf("--%s takes %s, not %q", flag.Name, wanted, invalid.GetValue())
}
