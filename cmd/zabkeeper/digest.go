package main

import (
	"crypto"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/acl"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/server/config"
)

const maxPassword = 2048

func digestCommand() *cobra.Command {
	var algName string
	var alg crypto.Hash
	cmd := &cobra.Command{
		Use:   "digest USER",
		Short: "Print the digest of a user's password, for an ACL or for the super user",
		Long: `Print USER:HASH, as it goes into DigestAuthenticationProvider.superDigest and into
an ACL of the scheme digest. At a terminal it asks for the password, and otherwise
reads it from the standard input. It needs no server.`,
		Example: `  zabkeeper digest super
  echo "DigestAuthenticationProvider.superDigest=$(zabkeeper digest super < password)" >> zoo.cfg
  zabkeeper acl set /app "digest:$(zabkeeper digest alice):cdrwa,auth::cdrwa"`,
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) != 1 || args[0] == "" || strings.Contains(args[0], ":") {
				return errors.New("give only the user's name, without a colon; the password is asked for, or read from the standard input")
			}
			if alg, err = config.DigestAlg(algName); err != nil {
				return fmt.Errorf("--digest-alg: %w", err)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			password, err := readPassword(cmd, args[0])
			if err != nil {
				return err
			}
			id := acl.Digest(args[0]+":"+password, alg)
			entry := "digest:" + id + ":cdrwa"
			if err := report(cmd, map[string]string{"digest": id, "acl": entry}, func(w io.Writer) { fmt.Fprintln(w, plain(id)) }); err != nil {
				return err
			}
			if isTerminal(cmd.OutOrStdout()) && !wantsJSON(cmd) {
				cmd.PrintErrf("\nFor the super user, in each server's zoo.cfg:  DigestAuthenticationProvider.superDigest=%s\n"+
					"In an ACL:  %s\nTo log in:  %s=digest:%s:PASSWORD\n", plain(id), plain(entry), client.AuthVariable, plain(args[0]))
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&algName, "digest-alg", "SHA1", "the servers' DigestAuthenticationProvider.digestAlg, a `hash` such as SHA-256")
	jsonFlag(cmd)
	return cmd
}

func readPassword(cmd *cobra.Command, user string) (password string, err error) {
	if in, ok := cmd.InOrStdin().(*os.File); ok && isTerminal(in) {
		password, err = askTwice(cmd, in, user)
	} else {
		password, err = client.ReadText(io.LimitReader(cmd.InOrStdin(), 4*maxPassword)) // That is enough for UTF-16.
		password = strings.TrimRight(password, "\r\n")
	}
	switch {
	case err != nil:
		return "", err
	case password == "":
		return "", errors.New("the password is empty")
	case len(password) >= maxPassword || strings.ContainsAny(password, "\r\n\x00") || !utf8.ValidString(password):
		return "", fmt.Errorf("the password must be one line of UTF-8, of less than %d bytes", maxPassword)
	case strings.TrimSpace(":"+password) != ":"+password:
		return "", errors.New("the password ends in a blank, which a line in " + client.AuthVariable + " or --auth-file would lose")
	}
	return password, nil
}

// askTwice reads without echo. The terminal is raw meanwhile, so that Ctrl-C is a key, and cannot end the process while
// the echo is off.
func askTwice(cmd *cobra.Command, in *os.File, user string) (string, error) {
	state, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(int(in.Fd()), state) }()
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{in, cmd.ErrOrStderr()}, "")
	var typed [2]string
	for i, prompt := range []string{"Password of " + plain(user) + ": ", "The same again: "} {
		if typed[i], err = terminal.ReadPassword(prompt); errors.Is(err, io.EOF) {
			cmd.PrintErr("\r\n")
			return "", errors.New("no password was given")
		} else if err != nil || typed[i] == "" {
			return "", err
		}
	}
	if typed[0] != typed[1] {
		return "", errors.New("the two passwords differ")
	}
	return typed[0], nil
}
