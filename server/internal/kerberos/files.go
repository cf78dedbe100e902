// Package kerberos reads keytabs and krb5.conf, and maps principals to user names.
package kerberos

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"
)

// ReadKeyTab reads a keytab.
func ReadKeyTab(name string) (*keytab.Keytab, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	keys := keytab.New()
	if keys.Unmarshal(data) != nil { // Its errors quote the keys.
		return nil, fmt.Errorf("%s is not a keytab, or is damaged", name)
	}
	return keys, nil
}

// Principals returns whose keys a keytab holds, once for each key.
func Principals(keys *keytab.Keytab) (principals []string) {
	for _, e := range keys.Entries {
		principals = append(principals, strings.Join(e.Principal.Components, "/")+"@"+e.Principal.Realm)
	}
	return principals
}

// ReadConf reads a krb5.conf.
func ReadConf(name string) (*config.Config, error) {
	conf, err := config.Load(name)
	if _, harmless := errors.AsType[config.UnsupportedDirective](err); err != nil && !harmless { // Those are Kerberos 4's.
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return conf, nil
}
