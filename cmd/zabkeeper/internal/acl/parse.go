// Package acl reads and changes access control lists, and keeps a user from shutting themselves out.
package acl

import (
	"crypto"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/server/config"
)

// Parse reads entries of the form scheme:id:perms with commas between. An id may have commas, as a certificate's name
// does, so an entry ends only at a comma that follows its permissions. No error quotes the text, which may have a password.
func Parse(text string) (list []znode.ACL, err error) {
	pending := ""
	for piece := range strings.SplitSeq(text, ",") {
		var entry znode.ACL
		pending += piece
		if err = entry.UnmarshalText([]byte(strings.TrimSpace(pending))); err != nil {
			if pending += ","; strings.HasPrefix(strings.TrimSpace(pending), "x509:") {
				continue
			}
			break
		}
		if err = check(entry); err != nil {
			break
		}
		list, pending = append(list, entry), ""
	}
	if err != nil {
		return nil, fmt.Errorf("entry %d of the ACL: %w", len(list)+1, err)
	}
	return list, nil
}

// check refuses a digest that nobody could match. A server would store it as it is, password and all.
func check(entry znode.ACL) error {
	if entry.ID.Scheme != "digest" {
		return nil
	}
	_, text, _ := strings.Cut(entry.ID.ID, ":")
	hash, err := base64.StdEncoding.Strict().DecodeString(text)
	if err != nil || !slices.ContainsFunc(config.DigestAlgs(), func(h crypto.Hash) bool { return h.Size() == len(hash) }) {
		return errors.New("the scheme digest takes user:hash, as `zabkeeper digest USER` prints it, and not a password or a hidden hash")
	}
	return nil
}

// Digest returns the id of the credential user:password in the scheme digest.
func Digest(credential string, alg crypto.Hash) string {
	h := alg.New()
	h.Write([]byte(credential))
	user, _, _ := strings.Cut(credential, ":")
	return user + ":" + base64.StdEncoding.EncodeToString(h.Sum(nil))
}

// IsMasked reports whether the server has hidden the hashes in a list, as it does from those without the admin permission.
func IsMasked(list []znode.ACL) bool {
	return slices.ContainsFunc(list, func(a znode.ACL) bool { return a.ID.Scheme == "digest" && strings.HasSuffix(a.ID.ID, ":x") })
}
