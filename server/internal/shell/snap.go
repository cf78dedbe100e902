package shell

import (
	"io"

	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// This file is what the transport needs in order to send or receive a SNAP.

func (h host) Scratch() (vfs.File, error) { return h.store.Scratch() }

func (h host) DecodeSnapshot(r io.Reader) (zab.State, error) {
	return replicated.Decode(h.stateOptions(), r)
}
