package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
)

// This file makes sure that "-" is never taken for the name of a file. It means the standard input
// where a stream will do, and is refused elsewhere.

const dash = "-"

var errDashRefused = errors.New("- is a standard stream, which cannot stand for a directory or for zoo.cfg; write ./- if that is its name")

// A dashUse is what a dash means in one place of a command line.
type dashUse int

const (
	dashInput   dashUse = iota + 1 // The command reads the standard input itself.
	dashBackup                     // A backup comes on the standard input, and the command needs a file.
	dashRefused                    // The argument has to be a directory, or a file in a directory.
)

var (
	dashFlags = map[string]dashUse{
		"file": dashInput, "auth-file": dashInput, "to-auth-file": dashInput, "from": dashBackup, "log-dir": dashRefused, "new-log-dir": dashRefused,
	}
	dashArguments = map[string][]dashUse{
		"import": {dashInput}, "restore": {dashBackup, dashRefused},
		"verify": {dashBackup}, "du": {dashBackup}, "dump": {dashBackup}, "repair": {dashRefused}, "purge": {dashRefused},
	}
)

// checkDashes returns an error for a dash that is not allowed. If a dash stands for a backup, it
// returns a function that replaces the dash with the name of a file.
func checkDashes(cmd *cobra.Command, args []string) (replace func(file string) error, err error) {
	found := map[dashUse]int{}
	record := func(use dashUse, set func(string) error) {
		found[use]++
		if use == dashBackup {
			replace = set
		}
	}
	for name, use := range dashFlags {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Value.String() == dash {
			record(use, flag.Value.Set)
		}
	}
	for i, use := range dashArguments[cmd.Name()] {
		if i < len(args) && args[i] == dash {
			record(use, func(file string) error { args[i] = file; return nil })
		}
	}
	switch {
	case found[dashRefused] > 0:
		return nil, errDashRefused
	case found[dashInput]+found[dashBackup] > 1:
		return nil, errors.New("- is given twice, and the standard input can be read only once")
	}
	return replace, nil
}

// keepInput copies the standard input to a temporary file, because a backup is read more than
// once. The file is unlinked at once, so that no copy of the tree is left behind however the
// process ends.
func keepInput(cmd *cobra.Command, replace func(file string) error) (*os.File, error) {
	f, err := os.CreateTemp("", "zabkeeper-input-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return f, err
	}
	if _, err := io.Copy(f, cmd.InOrStdin()); err != nil {
		return f, fmt.Errorf("cannot keep the standard input in TMPDIR: %w", err)
	}
	_, err = f.Seek(0, io.SeekStart) // On macOS, opening /dev/fd shares the offset.
	return f, errors.Join(err, replace(fmt.Sprint("/dev/fd/", f.Fd())))
}
