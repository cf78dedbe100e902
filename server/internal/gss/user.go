package gss

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/zabkeeper/zabkeeper/server/internal/kerberos"
)

// This file logs in the user of a command, who may have a keytab or the tickets that kinit has got.

// NewUser returns a Client, and its whole principal. Either file may be unnamed, and the cache is preferred. If
// principal is empty, it is the file's own.
func NewUser(principal, ticketCache, keyTab, krb5Conf string) (kerberos.Client, string, error) {
	conf, err := readConf(krb5Conf)
	if err != nil {
		return nil, "", fmt.Errorf("%w; KRB5_CONFIG or -Djava.security.krb5.conf in CLIENT_JVMFLAGS names that file", err)
	}
	if realm := conf.LibDefaults.DefaultRealm; principal != "" && realm != "" && !strings.Contains(principal, "@") {
		principal += "@" + realm
	}
	if ticketCache != "" {
		_, owner, err := readCache(ticketCache, principal)
		if err == nil {
			return &ticketHolder{ticketCache: ticketCache, principal: owner, krb5Conf: krb5Conf}, owner, nil
		} else if keyTab == "" {
			return nil, "", err
		}
	}
	keys, err := readKeyTab(keyTab)
	if err != nil {
		return nil, "", err
	}
	has := slices.Compact(slices.Sorted(slices.Values(owners(keys))))
	if principal == "" && len(has) == 1 {
		principal = has[0]
	}
	if len(keysOf(keys, principal).Entries) == 0 {
		return nil, "", fmt.Errorf("the principal must be one of those in %s, which are %q", keyTab, has)
	}
	return &ticketHolder{keyTab: keyTab, principal: principal, krb5Conf: krb5Conf}, principal, nil
}

// readCache returns a ticket cache whose ticket-granting ticket is still good, and its owner, who must be principal
// unless that is empty.
func readCache(name, principal string) (cache *credentials.CCache, owner string, err error) {
	file := strings.TrimPrefix(name, "FILE:")
	if kind, _, typed := strings.Cut(file, ":"); typed && !strings.Contains(kind, "/") {
		return nil, "", fmt.Errorf("the ticket cache %s is not a file; set KRB5CCNAME=FILE:PATH, and run kinit again", name)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, "", fmt.Errorf("no ticket cache: %w; run kinit, with KRB5CCNAME=FILE:PATH if it keeps tickets elsewhere", err)
	}
	if cache = parseCache(data); cache == nil {
		return nil, "", fmt.Errorf("%s is not a ticket cache, or is damaged; run kinit", file)
	}
	realm := cache.GetClientRealm()
	owner = cache.GetClientPrincipalName().PrincipalNameString() + "@" + realm
	if cmp.Or(principal, owner) != owner {
		return nil, "", fmt.Errorf("the tickets in %s are those of %q, not of %q; run kinit", file, owner, principal)
	}
	granting, ok := cache.GetEntry(types.PrincipalName{NameString: []string{"krbtgt", realm}})
	if !ok || time.Now().After(granting.EndTime) {
		return nil, "", fmt.Errorf("the tickets of %q in %s have expired; run kinit", owner, file)
	}
	return cache, owner, nil
}

// parseCache returns nil for data that is no cache. The library checks no length, and panics on a file that is cut short.
func parseCache(data []byte) (cache *credentials.CCache) {
	defer func() { _ = recover() }()
	if parsed := new(credentials.CCache); parsed.Unmarshal(slices.Clip(data)) == nil {
		cache = parsed
	}
	return cache
}

// takeCache is logIn for a ticket cache. It reads the file as it is now, so a long command outlasts a ticket if
// kinit is run again.
func (c *ticketHolder) takeCache() error {
	conf, confErr := readConf(c.krb5Conf)
	cache, _, err := readCache(c.ticketCache, c.principal)
	if err = errors.Join(confErr, err); err != nil {
		return err
	}
	conf.LibDefaults.DefaultTGSEnctypeIDs = aesTypes
	c.session, err = client.NewFromCCache(cache, conf, client.DisablePAFXFAST(true))
	return err
}
