package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

// This file decides which servers a command connects to.

const serverVariable = "ZABKEEPER_SERVER"

func serverFlag(cmd *cobra.Command, servers *string) {
	cmd.Flags().StringVarP(servers, "server", "s", "",
		"`host:port` of one or more servers, with commas between, and then any /chroot (default $"+serverVariable+", or 127.0.0.1:2181)")
}

// parseServers reads the connect string of the flag, or else of the environment. As for any client, a host without a
// port has 2181, and a path at the end is a chroot.
func parseServers(flag string) (addrs []string, root client.Chroot, err error) {
	text := cmp.Or(flag, os.Getenv(serverVariable), "127.0.0.1")
	if text, root, err = cutChroot(text); err != nil {
		return nil, "", err
	}
	addrs = splitList(text)
	for i, addr := range addrs {
		if !strings.Contains(addr, ":") || strings.HasSuffix(addr, "]") {
			addrs[i] += ":2181"
		}
	}
	return addrs, root, checkAddresses(addrs)
}

func cutChroot(text string) (servers string, root client.Chroot, err error) {
	servers, path, _ := strings.Cut(strings.TrimSpace(text), "/")
	if strings.HasSuffix(servers, ":") && strings.HasPrefix(path, "/") {
		return "", "", fmt.Errorf("%q is a URL: name a server's client port, such as zk1:2181", text)
	}
	if path, err = znode.CleanPath("/" + path); err != nil {
		return "", "", fmt.Errorf("the chroot: %w", err)
	}
	if eachHasOne.MatchString(path) {
		return "", "", fmt.Errorf("%q has a server after its chroot: write the chroot once, at the end, such as zk1:2181,zk2:2181/app", text)
	}
	return servers, client.Chroot(strings.TrimSuffix(path, "/")), nil
}

// eachHasOne finds the common mistake zk1:2181/app,zk2:2181/app, in which all after the first slash would be the chroot.
var eachHasOne = regexp.MustCompile(`,[^/]*:\d+(/|,|$)`)

func splitList(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

// statusAddresses returns the servers that the arguments name. Without arguments it returns those
// of parseServers. A chroot does not matter to a question about the members.
func statusAddresses(args []string, flag string) (addrs []string, err error) {
	if len(args) == 0 {
		addrs, _, err = parseServers(flag)
		return addrs, err
	} else if flag != "" {
		return nil, errors.New("name the servers as arguments or in --server, not both")
	}
	for _, arg := range args {
		servers, _, err := cutChroot(arg)
		if err != nil {
			return nil, err
		}
		addrs = append(addrs, splitList(servers)...)
	}
	return addrs, checkAddresses(addrs)
}

func checkAddresses(addrs []string) error {
	if len(addrs) == 0 {
		return errors.New("name a server's client port, such as zk1:2181")
	}
	for _, addr := range addrs {
		host, port, _ := net.SplitHostPort(addr)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" {
			return fmt.Errorf("%q is not host:port, such as zk1:2181", addr)
		}
	}
	return nil
}
