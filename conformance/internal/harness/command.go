package harness

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
)

// Command runs a subcommand of zabkeeper and returns its standard output. If the command fails, the error includes its
// standard error.
func Command(stdin string, args ...string) (string, error) {
	serve, err := serverCommand(ZabKeeper, nil)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, serve[0], args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("zabkeeper %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return string(out), err
}

// RunTied is cmd.Run for a child that must not outlive this process.
func RunTied(cmd *exec.Cmd) error {
	runtime.LockOSThread() // The thread must outlast the child; see spawn.
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = dieWithParent()
	return cmd.Run()
}
