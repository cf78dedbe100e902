package screen

import (
	"errors"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// pollMs is how long a keyReader may take to stop.
const pollMs = 50

// A keyReader reads only what has been typed already. A read that waited could not be ended, and would take the next
// key from whatever has the terminal afterwards, such as `zabkeeper shell`.
type keyReader struct {
	pressed  chan byte
	stopping atomic.Bool
}

func readKeys(in *os.File) *keyReader {
	k := &keyReader{pressed: make(chan byte)}
	go func() {
		defer close(k.pressed)
		fds, key := []unix.PollFd{{Fd: int32(in.Fd()), Events: unix.POLLIN}}, make([]byte, 1)
		for !k.stopping.Load() {
			if ready, err := unix.Poll(fds, pollMs); err != nil && !errors.Is(err, unix.EINTR) {
				return
			} else if ready <= 0 {
				continue
			}
			if _, err := in.Read(key); err != nil {
				return
			}
			k.pressed <- key[0]
		}
	}()
	return k
}

func (k *keyReader) stop() {
	k.stopping.Store(true)
	for range k.pressed { // It is closed once nothing is read any more.
	}
}
