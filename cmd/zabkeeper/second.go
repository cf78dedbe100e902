package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/subtree"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/server"
	"github.com/zabkeeper/zabkeeper/server/config"
)

// This file reaches the two subtrees of "cp" and "diff", of which the second may be in another ensemble.

// secondStoresVariable takes the place of CLIENT_JVMFLAGS for the second ensemble.
const secondStoresVariable = "ZABKEEPER_TO_JVMFLAGS"

type pairFlags struct {
	first            serverFlags
	servers          string
	authFile         string
	secure, sameAuth bool
}

func (f *pairFlags) add(cmd *cobra.Command) {
	f.first.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.servers, "to-server", "", "the `host:port`, and any /chroot, of the ensemble that has the second path")
	flags.StringVar(&f.authFile, "to-auth-file", "", "`file` with the credentials for the second path (default: none for --to-server)")
	flags.BoolVar(&f.sameAuth, "same-auth", false, "send --to-server the same credentials as --server")
	flags.BoolVar(&f.secure, "to-tls", false, "connect to --to-server with TLS; $"+secondStoresVariable+", or else CLIENT_JVMFLAGS, names the stores")
	cmd.MarkFlagsMutuallyExclusive("to-auth-file", "same-auth")
}

// twoPaths checks and cleans the arguments.
func (f *pairFlags) twoPaths(cmd *cobra.Command, args []string) (err error) {
	// An empty --to-server is most likely a variable that a script has not set, and must not mean the first ensemble.
	if f.servers == "" && (f.secure || f.sameAuth || cmd.Flags().Changed("to-server")) {
		return errors.New("name the second ensemble in --to-server")
	}
	if err := cobra.ExactArgs(2)(cmd, args); err != nil {
		return err
	}
	for i := 0; i < len(args) && err == nil; i++ {
		args[i], err = znode.CleanPath(args[i])
	}
	return err
}

// second returns where the second path is. Another ensemble is sent no password or ticket unless a flag says so.
func (f *pairFlags) second(first client.Target) (t client.Target, err error) {
	if t = first; f.servers != "" {
		t = client.Target{Timeout: first.Timeout, Secure: f.secure}
		if t.Servers, t.Chroot, err = parseServers(f.servers); err != nil {
			return t, err
		}
		if t.Dial, err = secondDialer(f.secure); err != nil {
			return t, err
		}
	}
	if f.sameAuth {
		t.Login = first.Login
	} else if f.authFile != "" || f.servers != "" {
		t.Login, err = secondLogin(f.authFile)
	}
	return t, err
}

// secondLogin takes a JAAS file only from the second ensemble's own variable, since that in CLIENT_JVMFLAGS is the first one's.
func secondLogin(authFile string) (l client.Login, err error) {
	var c client.Credentials
	if authFile != "" {
		if c, err = client.ReadCredentials(authFile); err != nil {
			return l, err
		}
	}
	if c.User == nil && !strings.Contains(os.Getenv(secondStoresVariable), "java.security.auth.login.config") {
		return client.Login{Digests: c.Digests}, nil
	}
	return c.Login(secondEnvironment)
}

// secondEnvironment is os.Getenv for the second ensemble.
func secondEnvironment(name string) string {
	if name == "CLIENT_JVMFLAGS" {
		return cmp.Or(os.Getenv(secondStoresVariable), os.Getenv(name))
	}
	return os.Getenv(name)
}

func secondDialer(secure bool) (word.Dialer, error) {
	if !secure || os.Getenv(secondStoresVariable) == "" {
		return dialer(secure)
	}
	settings, err := config.CallerTLS(secondEnvironment)
	if err != nil {
		return nil, fmt.Errorf("%s, which stands for %w", secondStoresVariable, err)
	}
	return server.SecureDialer(settings)
}

// places opens a session for each path, and calls work with them. In the shell too they are new sessions, since a
// copy may add an identity to the one that it writes with.
func (f *pairFlags) places(cmd *cobra.Command, args []string, work func(ctx context.Context, first, second subtree.Place) error) error {
	first, err := f.first.target()
	if err != nil {
		return err
	}
	second, err := f.second(first)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	a, err := first.Open(ctx)
	if err != nil {
		return err
	}
	defer a.Close()
	place := subtree.Place{Top: args[1], Name: f.servers}
	place.Client, err = second.Open(ctx)
	if err != nil {
		return place.Explain(err)
	}
	defer place.Client.Close()
	return work(ctx, subtree.Place{Client: a, Top: args[0]}, place)
}
