package main

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/adminport"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
)

// This file is what the commands that call an admin port have in common.

func adminAddresses(list string) ([]string, error) {
	admins := splitList(list)
	if len(admins) == 0 {
		return nil, errors.New("name a server's admin port, such as zk1:8080")
	}
	for _, admin := range admins {
		text := admin
		if !strings.Contains(text, "://") {
			text = "http://" + text
		}
		if u, err := url.Parse(text); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, fmt.Errorf("%q is neither host:port, such as zk1:8080, nor a URL of http or https", admin)
		}
	}
	return admins, nil
}

// adminCaller returns the identity and the way to connect that the flags ask for, without an address.
func adminCaller(authFile string, secure bool) (c adminport.Caller, err error) {
	if secure {
		if c.DialTLS, err = dialer(true); err != nil {
			return c, err
		}
	}
	switch credentials, err := client.ReadCredentials(authFile); {
	case err != nil:
		return c, err
	case len(credentials.Digests) > 1:
		return c, errors.New("the admin server takes one identity, and there are several")
	case len(credentials.Digests) == 1:
		c.Credential = credentials.Digests[0]
	}
	return c, nil
}
