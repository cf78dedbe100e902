package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// This file decides which servers a command connects to.

const serverVariable = "ZABKEEPER_SERVER"

func serverFlag(cmd *cobra.Command, servers *string) {
	cmd.Flags().StringVarP(servers, "server", "s", "",
		"`host:port` of one or more servers, with commas between (default $"+serverVariable+", or 127.0.0.1:2181)")
}

// serverList returns the servers of the flag, or else of the environment. As in
// any connect string, a host without a port has 2181.
func serverList(flag string) []string {
	addrs := splitList(cmp.Or(flag, os.Getenv(serverVariable), "127.0.0.1"))
	for i, addr := range addrs {
		if !strings.Contains(addr, ":") || strings.HasSuffix(addr, "]") {
			addrs[i] += ":2181"
		}
	}
	return addrs
}

func splitList(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

// statusAddresses returns the servers that the arguments name. Without arguments it returns those
// of serverList.
func statusAddresses(args []string, flag string) ([]string, error) {
	addrs := splitList(strings.Join(args, ","))
	if len(args) == 0 {
		addrs = serverList(flag)
	} else if flag != "" {
		return nil, errors.New("name the servers as arguments or in --server, not both")
	}
	if len(addrs) == 0 {
		return nil, errors.New("name a server's client port, such as zk1:2181")
	}
	for _, addr := range addrs {
		host, port, _ := net.SplitHostPort(addr)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" {
			return nil, fmt.Errorf("%q is not host:port, such as zk1:2181", addr)
		}
	}
	return addrs, nil
}
