//go:build conformance

package security

import (
	"regexp"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func TestKeepersWritesAreAuditedAsWhatTheyDid(t *testing.T) {
	t.Parallel()
	ensure := func(path string) wire.Request { return wire.CreateIfNotExists(path, nil, wire.Persistent) }
	lines := audited(t, wire.Discover(),
		ensure("/a"), ensure("/a"), ensure("/none/a"), wire.TryRemove("/a/none", -1), wire.CheckNotExists("/a", -1),
		wire.Multi(ensure("/a"), ensure("/a/b"), ensure("/a/b/c"), wire.RemoveRecursive("/a/b", 2), ensure("/a/d"), ensure("/a/e")),
		wire.RemoveRecursive("/a", 1), wire.TryRemove("/a/e", -1), wire.RemoveRecursive("/a", 2), wire.RemoveRecursive("/a", 2))
	var got []string
	for _, line := range lines[1 : len(lines)-1] {
		got = append(got, regexp.MustCompile(`.*operation=(\w+)\tznode=(\S+)\t.*result=`).ReplaceAllString(line, "$1 $2 "))
	}
	harness.Equal(t, "the audit log", got, []string{
		"create /a success", "create /none/a failure",
		"create /a/b success", "create /a/b/c success", "delete /a/b/c success", "delete /a/b success", "create /a/d success", "create /a/e success",
		"delete /a failure", "delete /a/e success", "delete /a/d success", "delete /a success",
	})
}
