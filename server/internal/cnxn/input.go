package cnxn

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"

	"github.com/zabkeeper/zabkeeper/server/internal/outbox"
)

type scratch [64 << 10]byte

var (
	scratchPool = sync.Pool{New: func() any { return new(scratch) }}
	errTooLarge = errors.New("frame too large")
)

// An input reads a socket. It borrows a buffer only once there is something to
// read, and between reads holds just the bytes of an incomplete frame: never
// room for a length that was only claimed.
type input struct {
	budget  *outbox.Budget
	raw     syscall.RawConn
	tryRead func(fd uintptr) bool
	scratch *scratch
	n       int
	err     error
	partial []byte

	// TLS cannot say when there is something to read, so it has a buffer of its own.
	stream io.Reader
	own    []byte
}

func (in *input) attach(socket *net.TCPConn) (err error) {
	in.tryRead = in.try // Bound once, or every read would allocate.
	in.raw, err = socket.SyscallConn()
	return err
}

func (in *input) attachStream(stream io.Reader) { in.stream, in.own = stream, make([]byte, 4<<10) }

func (in *input) try(fd uintptr) (done bool) {
	in.scratch = scratchPool.Get().(*scratch)
	for in.err = syscall.EINTR; errors.Is(in.err, syscall.EINTR); {
		in.n, in.err = syscall.Read(int(fd), in.scratch[:in.wanted()])
	}
	if in.n <= 0 {
		in.release()
	}
	return !errors.Is(in.err, syscall.EAGAIN)
}

// wanted returns how much to read. While memory is tight that is little beyond the
// frame that has begun, since the next may have to wait.
func (in *input) wanted() int {
	size := in.frameSize()
	if size > len(scratch{}) || in.budget.Tight() { // One byte beyond a large frame would have it all copied again.
		return min(len(scratch{}), max(size, outbox.Free)-len(in.partial))
	}
	return len(scratch{})
}

func (in *input) release() {
	if in.scratch != nil {
		scratchPool.Put(in.scratch)
		in.scratch = nil
	}
}

// read waits for more bytes, and returns them behind those that were kept. They
// are valid until keep.
func (in *input) read() ([]byte, error) {
	fresh, err := in.fill()
	if err != nil || in.partial == nil {
		return fresh, err
	}
	// Doubling, up to the end of the frame, leaves less garbage than append's steps.
	if need := len(in.partial) + len(fresh); need > cap(in.partial) && len(in.partial) >= 4 {
		in.partial = append(make([]byte, 0, max(need, min(2*need, in.frameSize()))), in.partial...)
	}
	in.partial = append(in.partial, fresh...)
	return in.partial, nil
}

// frameSize returns the size of the incomplete frame with its length, or 0 if that is not known.
func (in *input) frameSize() int {
	if len(in.partial) < 4 {
		return 0
	}
	return 4 + int(binary.BigEndian.Uint32(in.partial))
}

func (in *input) fill() ([]byte, error) {
	if in.stream != nil {
		n, err := io.ReadAtLeast(in.stream, in.own, 1)
		return in.own[:n], err
	}
	switch err := in.raw.Read(in.tryRead); {
	case err != nil:
		return nil, err
	case in.err != nil:
		return nil, in.err
	case in.n == 0:
		return nil, io.EOF
	}
	return in.scratch[:in.n], nil
}

// keep saves the end of what read returned for the next call.
func (in *input) keep(rest []byte) {
	switch {
	case len(rest) == 0:
		in.partial = nil
	case len(rest) != len(in.partial):
		in.partial = bytes.Clone(rest)
	}
	in.release()
}

// cutFrame returns the payload of the first frame, or nil if it is not all there.
func cutFrame(data []byte, maxBuffer int64) (frame, rest []byte, err error) {
	if len(data) < 4 {
		return nil, data, nil
	}
	length := int(int32(binary.BigEndian.Uint32(data)))
	switch {
	case length < 0:
		return nil, nil, fmt.Errorf("malformed frame: negative length %d", length)
	case int64(length) > maxBuffer:
		return nil, nil, fmt.Errorf("%w: length %d, and jute.maxbuffer is %d", errTooLarge, length, maxBuffer)
	case len(data) < 4+length:
		return nil, data, nil
	}
	return data[4 : 4+length], data[4+length:], nil
}
