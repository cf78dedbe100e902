package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/shell"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file runs a line of the shell on a new tree of the binary's own commands. A command needs no code for the shell:
//   - It is offered if it has the flag --server.
//   - An argument is a znode's path if its name in Use ends in PATH. [PATH] is the current znode if it is left out.
//   - A flag is a znode's path if it is a pathValue.
//   - If it takes a PATH and DATA, the history file keeps only the path.

// sessionFlags are given to the shell, and hold for all of its commands.
var sessionFlags = []string{"server", "tls", "auth-file"}

func (sh *shellState) runLine(ctx context.Context, line string) error {
	words, err := shell.Split(line)
	if err != nil {
		return usageError{err}
	}
	if len(words) > 1 && words[0] == "zabkeeper" { // An example from --help may be pasted.
		words = words[1:]
	}
	if len(words) == 0 {
		return nil
	}
	if sh.ephemerals != 0 && !sh.isTyped { // Their loss must also stop a command that does not use the session.
		if _, err := sh.session(ctx); err != nil {
			return err
		}
	}
	_, err = execute(words, func(root *cobra.Command) {
		sh.adapt(root)
		root.SetContext(context.WithValue(ctx, shellKey{}, sh))
	})
	return err
}

// commands returns the tree that a line would run on.
func (sh *shellState) commands() *cobra.Command {
	root := rootCommand(new(int))
	sh.adapt(root)
	root.InitDefaultHelpCmd()
	return root
}

func (sh *shellState) adapt(root *cobra.Command) {
	sh.adaptBelow(root)
	root.AddCommand(sh.cdCommand(), sh.pwdCommand(), sh.exitCommand())
	root.Short, root.Version = "These commands share the shell's session. A path may be relative.", ""
	root.SetUsageTemplate(strings.NewReplacer(
		"{{if eq (len .Groups) 0}}", "{{if true}}", // The headings do not fit the shell's commands.
		"{{.UseLine}}", "{{slice .UseLine 10}}", "{{.CommandPath}} [command]", `{{if .HasParent}}{{.Name}} {{end}}COMMAND`,
	).Replace(root.UsageTemplate()))
	root.CompletionOptions.DisableDefaultCmd = true
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetOut(sh.cmd.OutOrStdout())
	root.SetErr(sh.cmd.ErrOrStderr())
	if root.SetIn(sh.cmd.InOrStdin()); !sh.isTyped {
		root.SetIn(scriptInput{})
	}
}

// scriptInput keeps a command from taking the rest of the script for its input.
type scriptInput struct{}

func (scriptInput) Read([]byte) (int, error) {
	return 0, errors.New("the standard input is the script, so a command cannot read it")
}

func (sh *shellState) adaptBelow(parent *cobra.Command) {
	for _, cmd := range slices.Clone(parent.Commands()) {
		sh.adaptBelow(cmd)
		switch {
		case cmd.Name() != "shell" && cmd.Flag("server") != nil || cmd.Name() == "digest":
			sh.adaptCommand(cmd)
		case !cmd.HasSubCommands():
			parent.RemoveCommand(cmd)
		}
	}
}

// adaptCommand gives a command the shell's flags, and has it see absolute paths.
func (sh *shellState) adaptCommand(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		own := sh.cmd.Flags().Lookup(flag.Name)
		// The shell's timeout is that of a session, and not how long other work may take.
		if own != nil && own.Changed && flag.Name != "help" && (flag.Name != "timeout" || flag.Usage == own.Usage) {
			_ = flag.Value.Set(own.Value.String()) // It was parsed once already.
		}
		flag.Hidden = flag.Hidden || slices.Contains(sessionFlags, flag.Name)
		if _, isPath := flag.Value.(*pathValue); isPath {
			flag.Value = relativeValue{flag.Value, sh}
		}
	})
	check, run := cmd.Args, cmd.RunE
	if run == nil {
		return
	}
	var resolved []string
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if i := slices.IndexFunc(sessionFlags, cmd.Flags().Changed); i >= 0 {
			return fmt.Errorf("--%s holds for the whole shell, so give it to \"zabkeeper shell\"", sessionFlags[i])
		}
		if resolved = sh.resolveArguments(cmd, args); check == nil {
			return nil
		}
		return check(cmd, resolved)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return run(cmd, resolved) }
}

// argumentName returns the name that Use gives to an argument, such as PATH or [DATA, or "".
func argumentName(cmd *cobra.Command, i int) string {
	names := slices.DeleteFunc(strings.Fields(cmd.Use)[1:], func(name string) bool {
		return name == "|" || strings.HasPrefix(strings.TrimLeft(name, "[{"), "-")
	})
	switch {
	case i < len(names):
		return names[i]
	case len(names) > 0 && strings.Contains(names[len(names)-1], "..."):
		return names[len(names)-1]
	}
	return ""
}

func isPathArgument(cmd *cobra.Command, i int) bool {
	return strings.HasSuffix(strings.TrimRight(argumentName(cmd, i), "]}."), "PATH")
}

func (sh *shellState) resolveArguments(cmd *cobra.Command, args []string) []string {
	args = slices.Clone(args)
	if argumentName(cmd, len(args)) == "[PATH]" {
		args = append(args, ".")
	}
	for i, arg := range args {
		if isPathArgument(cmd, i) {
			args[i] = sh.resolve(arg)
		}
	}
	return args
}

// resolve makes a path absolute. It keeps a final slash, which means something to "create --sequential". It leaves an
// empty path to be refused, since that is most likely a variable which was not set when the script was written.
func (sh *shellState) resolve(typed string) string {
	if typed == "" {
		return ""
	}
	resolved := path.Join(sh.dir, typed)
	if path.IsAbs(typed) {
		resolved = path.Clean(typed)
	}
	if strings.HasSuffix(typed, "/") && resolved != "/" {
		resolved += "/"
	}
	return resolved
}

// A relativeValue is a pathValue that takes a relative path.
type relativeValue struct {
	pflag.Value
	sh *shellState
}

func (v relativeValue) Set(text string) error { return v.Value.Set(v.sh.resolve(text)) }

func (sh *shellState) cdCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "cd [PATH]",
		Short:   "Go to a znode, to / without a path, or back with -",
		Example: "  cd /app\n  cd ../locks\n  cd -",
		Args: cobra.MatchAll(func(_ *cobra.Command, args []string) error {
			if len(args) > 0 && args[0] == dash {
				args[0] = sh.previous
			} else if len(args) > 0 {
				args[0] = sh.resolve(args[0])
			}
			return nil
		}, optionalPath),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := sh.session(cmd.Context())
			if err != nil {
				return err
			}
			// An ACL does not cover a znode's children, so they may be readable although it is not.
			if _, err := c.Stat(pathOrRoot(args)); err != nil && client.CodeOf(err) != proto.NoAuth {
				return err
			}
			sh.dir, sh.previous = pathOrRoot(args), sh.dir
			return nil
		},
	}
}

func (sh *shellState) pwdCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pwd",
		Short:   "Print the path of the current znode",
		Example: "  pwd",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return report(cmd, map[string]string{"path": sh.dir}, func(w io.Writer) { fmt.Fprintln(w, plain(sh.dir)) })
		},
	}
	cmd.Flags().Bool("json", wantsJSON(sh.cmd), "print JSON")
	return cmd
}

func (sh *shellState) exitCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "exit",
		Aliases: []string{"quit"},
		Short:   "End the shell and its session",
		Example: "  exit",
		Args:    cobra.NoArgs,
		Run:     func(*cobra.Command, []string) { sh.hasEnded = true },
	}
}

var mayBeLogin = regexp.MustCompile(`(digest|sasl):`)

// withoutSecrets returns what the history file may keep of a line. That is nothing if the line begins with a space,
// or may have a password in it. A line that is no command may be a password which was pasted in the wrong window.
func (sh *shellState) withoutSecrets(line string) string {
	words, err := shell.Split(line)
	if err != nil || strings.HasPrefix(line, " ") || mayBeLogin.MatchString(line) {
		return ""
	}
	cmd, rest, err := sh.commands().Find(words)
	if err != nil || !cmd.HasParent() || cmd.Name() == "digest" || cmd.ParseFlags(rest) != nil {
		return ""
	}
	if cmd.Name() == "find" && cmd.Flags().Changed("data") {
		return ""
	}
	if args := cmd.Flags().Args(); strings.Contains(cmd.Use, "DATA") && len(args) > 1 {
		kept := []string{cmd.Name()}
		cmd.Flags().Visit(func(flag *pflag.Flag) { // Without its --dry-run or --ephemeral, a line that is brought back would do harm.
			if list, ok := flag.Value.(pflag.SliceValue); ok {
				kept = append(kept, "--"+flag.Name+"="+strings.Join(list.GetSlice(), ","))
			} else {
				kept = append(kept, "--"+flag.Name+"="+flag.Value.String())
			}
		})
		return shell.Join(append(kept, args[0]))
	}
	return line
}
