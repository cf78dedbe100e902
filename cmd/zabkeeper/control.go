package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// This file is what the commands that need a server's help have in common.

// control calls work with the means to send such commands. An interrupt cancels work's context.
func (f *serverFlags) control(cmd *cobra.Command, work func(context.Context, *client.Control) error) error {
	target, err := f.target()
	if err != nil {
		return err
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	c := &client.Control{Target: target, PreferServing: true}
	if !wantsJSON(cmd) { // A script reads the standard error as JSON too.
		c.Detour = func(addr string) {
			cmd.PrintErrf("The server that was named is Apache or an earlier release, so the member at %s is asked.\n", plain(addr))
		}
	}
	return work(ctx, c)
}

// printUnseen ends a table with the members that it does not cover.
func printUnseen(w io.Writer, unseen []control.Unseen) {
	for _, u := range unseen {
		fmt.Fprintf(w, "Not seen: server %d %s.\n", u.ID, plain(u.Reason))
	}
}
