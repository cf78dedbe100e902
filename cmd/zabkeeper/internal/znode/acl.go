package znode

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// An ACL is one entry, written as zkCli.sh takes it: scheme:id:perms.
type ACL proto.ACL

// letters lists the permissions in the order in which zkCli.sh prints them. bits lists them in the
// order of the protocol's bits.
const letters, bits = "cdrwa", "rwcda"

// ACLsOf converts an access control list from the protocol's type.
func ACLsOf(list []proto.ACL) []ACL {
	acls := make([]ACL, len(list))
	for i, a := range list {
		acls[i] = ACL(a)
	}
	return acls
}

// World returns the list that gives everyone these permissions.
func World(perms proto.Perms) []ACL {
	return []ACL{{Perms: perms, ID: proto.ID{Scheme: "world", ID: "anyone"}}}
}

func (a ACL) String() string {
	text := a.ID.Scheme + ":" + a.ID.ID + ":"
	for _, letter := range letters {
		if a.Perms&(1<<strings.IndexRune(bits, letter)) != 0 {
			text += string(letter)
		}
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (a ACL) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. An id may have colons.
func (a *ACL) UnmarshalText(text []byte) error {
	scheme, rest, _ := strings.Cut(string(text), ":")
	last := strings.LastIndexByte(rest, ':')
	if scheme == "" || last < 0 || strings.Trim(rest[last+1:], letters) != "" {
		// The text is not quoted, because a common mistake is to put a password in it.
		return fmt.Errorf("an ACL is scheme:id:perms, with perms out of %s, such as world:anyone:r", letters)
	}
	*a = ACL{ID: proto.ID{Scheme: scheme, ID: rest[:last]}}
	for _, letter := range rest[last+1:] {
		a.Perms |= 1 << strings.IndexRune(bits, letter)
	}
	return nil
}

// Identities prints a client's identities as one word, or a dash. A client chooses its name, which must not pass for two
// identities or for another column.
func Identities(identities []string) string {
	names := make([]string, len(identities))
	for i, name := range identities {
		if names[i] = Quoted(name); strings.Contains(name, ",") {
			names[i] = strconv.Quote(name)
		}
	}
	return cmp.Or(strings.Join(names, ","), "-")
}

// Join prints a list as one word.
func Join(acls []ACL) string {
	texts := make([]string, len(acls))
	for i, a := range acls {
		texts[i] = a.String()
	}
	return Quoted(strings.Join(texts, ","))
}
