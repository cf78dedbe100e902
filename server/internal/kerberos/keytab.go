// Package kerberos reads keytabs and krb5.conf, and maps principals to user names.
package kerberos

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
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

// KeysOf returns a principal's keys, under the name as it is given. As in Java, the
// keytab may spell it in other letter case.
func KeysOf(keys *keytab.Keytab, principal string) *keytab.Keytab {
	own, owners := keytab.New(), Principals(keys)
	name, realm, _ := strings.Cut(principal, "@")
	exact := slices.Contains(owners, principal)
	for i, owner := range owners {
		if e := keys.Entries[i]; owner == principal || !exact && strings.EqualFold(owner, principal) {
			e.Principal.Components, e.Principal.Realm = strings.Split(name, "/"), realm
			own.Entries = append(own.Entries, e)
		}
	}
	return own
}

// AES lists the encryption types that a session key may have, the best first.
var AES = []int32{
	etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96, etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128,
}

// LoginKeys returns the keys that a principal logs in with, and the types to ask a
// KDC for: it may know keys that the keytab lacks. Older types count only if there
// is no AES.
func LoginKeys(keys *keytab.Keytab, principal string) (own *keytab.Keytab, types []int32) {
	own = KeysOf(keys, principal)
	for _, e := range own.Entries {
		types = append(types, e.Key.KeyType)
	}
	if aes := slices.DeleteFunc(slices.Clone(AES), func(t int32) bool { return !slices.Contains(types, t) }); len(aes) > 0 {
		types = aes
	}
	addMissingVersions(own)
	return own, types
}

// addMissingVersions lets the keys stand for versions that the keytab lacks, as Java
// does. One made from a password has a made-up version, and Active Directory
// answers with the true one.
func addMissingVersions(keys *keytab.Keytab) {
	entries, has := keys.Entries, map[uint32]bool{}
	for _, e := range entries {
		has[e.KVNO] = true
	}
	for version := uint32(1); version <= 255; version++ {
		for _, e := range entries {
			if e.KVNO = version; !has[version] {
				keys.Entries = append(keys.Entries, e)
			}
		}
	}
}
