package main

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

// This file finds what Tab may complete in the shell.

// completionTimeout is how long a server may keep the keyboard waiting.
const completionTimeout = 3 * time.Second

func (sh *shellState) complete(ctx context.Context, before []string, partial string) (words []string) {
	if len(before) > 0 && before[0] == "help" {
		before = before[1:]
	}
	cmd, rest, err := sh.commands().Find(before)
	if err != nil {
		return nil
	}
	lacksValue, _ := errors.AsType[*pflag.ValueRequiredError](cmd.ParseFlags(rest))
	switch {
	case lacksValue != nil:
		if _, isPath := lacksValue.GetFlag().Value.(relativeValue); isPath {
			return sh.completePath(ctx, partial)
		}
	case strings.HasPrefix(partial, "-"):
		cmd.InitDefaultHelpFlag()
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				words = append(words, "--"+flag.Name)
			}
		})
	case isPathArgument(cmd, cmd.Flags().NArg()) && (!cmd.HasSubCommands() || strings.ContainsAny(partial, "/.")):
		return sh.completePath(ctx, partial)
	case cmd.Flags().NArg() == 0:
		for _, sub := range cmd.Commands() {
			words = append(words, sub.Name())
		}
	}
	return startingWith(partial, words)
}

func startingWith(prefix string, words []string) []string {
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) })
}

// completePath gives up on a server that hangs, and leaves its request behind.
func (sh *shellState) completePath(ctx context.Context, partial string) []string {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	if sh.client == nil {
		if sh.client, _ = sh.target.Open(ctx); sh.client == nil {
			return nil
		}
	}
	typedDir := partial[:strings.LastIndexByte(partial, '/')+1]
	c, dir := sh.client.WithContext(ctx), path.Clean(sh.resolve(typedDir+"."))
	found := make(chan []string, 1)
	go func() { found <- childrenStartingWith(c, dir, partial[len(typedDir):]) }()
	select {
	case names := <-found:
		for i, name := range names {
			if names[i] = typedDir + name; strings.HasPrefix(names[i], "-") {
				names[i] = "./" + name // It would be taken for a flag.
			}
		}
		return names
	case <-ctx.Done():
		return nil
	}
}

// childrenStartingWith adds a slash to the only name that fits, if that znode has children. A failure gives no names.
func childrenStartingWith(c *client.Client, dir, prefix string) []string {
	names, _ := c.List(dir)
	if names = startingWith(prefix, names); len(names) == 1 {
		if stat, _ := c.Stat(znode.Child(dir, names[0])); stat.NumChildren > 0 {
			names[0] += "/"
		}
	}
	return names
}
