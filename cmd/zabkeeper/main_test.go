package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

type outcome struct {
	status         int
	stdout, stderr string
}

// zabkeeper runs a command line in this process.
func zabkeeper(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	status := run(args, func(root *cobra.Command) {
		root.SetContext(t.Context())
		root.SetIn(strings.NewReader(stdin))
		root.SetOut(&stdout)
		root.SetErr(&stderr)
	})
	return outcome{status, stdout.String(), stderr.String()}
}

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			got := zabkeeper(t, "", append(strings.Fields(cmd.CommandPath())[1:], "--help")...)
			if got.status != 0 || !strings.Contains(got.stdout, "Examples:") {
				t.Errorf("%s --help: %+v", cmd.CommandPath(), got)
			}
			visit(cmd)
		}
	}
	run([]string{"--version"}, func(root *cobra.Command) {
		root.SetOut(t.Output())
		visit(root)
	})
}

func TestAnUnknownCommandIsAUsageError(t *testing.T) {
	if got := zabkeeper(t, "", "serv"); got.status != statusUsage || !strings.Contains(got.stderr, "serve") {
		t.Errorf("%+v", got)
	}
}
