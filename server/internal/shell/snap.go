package shell

import (
	"context"
	"io"
	"runtime"

	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// This file is what the transport needs in order to send or receive a SNAP.

func (h host) Scratch() (vfs.File, error) { return h.store.Scratch() }

func (h host) DecodeSnapshot(r io.Reader) (zab.State, error) {
	// By the time that this event runs, the replica has dropped its tree.
	if err := h.call(context.Background(), func() {}); err != nil {
		return nil, err
	}
	h.Collect()
	return replicated.Decode(h.stateOptions(), r)
}

// Collect runs the collector at once. Left to itself, it would let the heap grow past the old tree first.
func (host) Collect() { runtime.GC() }
