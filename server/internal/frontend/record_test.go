package frontend

import (
	"crypto/sha1"
	"fmt"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

func addDigest(credential string) []byte {
	header := jute.AppendInt(jute.AppendInt(jute.AppendInt(nil, int32(-4)), proto.OpAuth), int32(0))
	return jute.AppendString(jute.AppendString(header, "digest"), credential)
}

func recordingRig(t *testing.T) (g *rig, changes *[]string) {
	g, changes = newRig(t), new([]string)
	g.options.Auth.DigestHash, g.options.Auth.MaxIdentities = sha1.New, 1000
	g.options.Record = func(c Change) {
		user, _, _ := strings.Cut(c.ID.ID, ":")
		what := []string{"opened", "resumed", user, map[bool]string{false: "left", true: "wrote"}[c.Wrote]}[c.Kind]
		*changes = append(*changes, fmt.Sprintf("%s@%d", what, c.Zxid))
	}
	return g, changes
}

func TestAClientCannotHideAnIdentityByHangingUp(t *testing.T) {
	g, changes := recordingRig(t)
	c := g.join()
	g.send(c, addDigest("one:x"), set(1), addDigest("two:x"), set(2))
	g.Disconnect(c)
	g.commit()
	g.commit()
	if got, want := strings.Join(*changes, " "), "opened@2 one@2 left@1 wrote@2 two@3 wrote@3"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestIdentitiesInALoopAreNotAllReported(t *testing.T) {
	g, changes := recordingRig(t)
	c := g.join()
	for i := range 100 {
		g.send(c, addDigest(fmt.Sprint(i, ":x")))
	}
	if len(*changes) != 1+maxRecordedDigests {
		t.Errorf("got %q", *changes)
	}
}
