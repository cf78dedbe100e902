package store

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

func TestASecretThatMayNotBeReadIsAnError(t *testing.T) {
	d := memfs.New()
	s := mustStart(t, d, options(), nil)
	must(t, s.SetIdentity(peer.Identity{Ensemble: [16]byte{1}}))
	d.SetHook(func(string, string) error { return fs.ErrPermission })
	if _, err := s.Identity(); !errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), identityName) {
		t.Errorf("got %v", err)
	}
}
