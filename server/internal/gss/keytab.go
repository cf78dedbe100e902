package gss

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
)

func readKeyTab(name string) (*keytab.Keytab, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	keys := keytab.New()
	if keys.Unmarshal(data) != nil { // The library's error is dropped, because it quotes the keys.
		return nil, fmt.Errorf("%s is not a keytab, or is damaged", name)
	}
	return keys, nil
}

// owners returns the principal of each key in a keytab.
func owners(keys *keytab.Keytab) (principals []string) {
	for _, e := range keys.Entries {
		principals = append(principals, strings.Join(e.Principal.Components, "/")+"@"+e.Principal.Realm)
	}
	return principals
}

// keysOf returns a principal's keys, relabelled with the name as the caller spells it. As in
// Java, the keytab may have the name in another letter case, but an exact match is preferred.
func keysOf(keys *keytab.Keytab, principal string) *keytab.Keytab {
	own, principals := keytab.New(), owners(keys)
	name, realm, _ := strings.Cut(principal, "@")
	exact := slices.Contains(principals, principal)
	for i, owner := range principals {
		if e := keys.Entries[i]; owner == principal || !exact && strings.EqualFold(owner, principal) {
			e.Principal.Components, e.Principal.Realm = strings.Split(name, "/"), realm
			own.Entries = append(own.Entries, e)
		}
	}
	return own
}

// aesTypes lists the encryption types that a session key may have, the best first.
var aesTypes = []int32{
	etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96, etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128,
}

// loginKeys returns the keys that a principal logs in with, and the encryption types to ask a
// KDC for. Only the keytab's own types are asked for, because the KDC may know keys that the
// keytab lacks. Types older than AES are used only if the keytab has no AES key.
func loginKeys(keys *keytab.Keytab, principal string) (own *keytab.Keytab, types []int32) {
	own = keysOf(keys, principal)
	for _, e := range own.Entries {
		types = append(types, e.Key.KeyType)
	}
	if aes := slices.DeleteFunc(slices.Clone(aesTypes), func(t int32) bool { return !slices.Contains(types, t) }); len(aes) > 0 {
		types = aes
	}
	addMissingVersions(own)
	return own, types
}

// addMissingVersions copies the keys to every version number that the keytab lacks, since Java
// too uses a key of another version. A keytab that was made from a password has an arbitrary
// version, and Active Directory answers with the true version.
func addMissingVersions(keys *keytab.Keytab) {
	entries, has := keys.Entries, map[uint32]bool{}
	for _, e := range entries {
		has[e.KVNO] = true
	}
	for version := uint32(1); version <= 255; version++ {
		for _, e := range entries {
			if !has[version] {
				e.KVNO = version
				keys.Entries = append(keys.Entries, e)
			}
		}
	}
}
