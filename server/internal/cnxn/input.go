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

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/outbox"
)

// A scratch is the buffer for one read from a socket. Connections borrow it from a pool.
type scratch [64 << 10]byte

var (
	scratchPool = sync.Pool{New: func() any { return new(scratch) }}
	errTooLarge = errors.New("frame too large")
)

// An input reads a socket. It borrows a buffer only once there is something to read, so an idle
// connection holds none. Between reads it keeps just the bytes of an incomplete frame. It never
// allocates for a length that the client has only claimed.
type input struct {
	budget  *outbox.Budget
	raw     syscall.RawConn
	tryRead func(fd uintptr) bool
	scratch *scratch
	n       int
	err     error
	partial []byte

	// A TLS stream cannot be polled for input, so a TLS connection keeps a small buffer of its own.
	stream io.Reader
	own    []byte
}

func (in *input) attach(socket *net.TCPConn) (err error) {
	in.tryRead = in.try // The method is bound once, because binding it for every read would allocate.
	in.raw, err = socket.SyscallConn()
	return err
}

func (in *input) attachStream(stream io.Reader) { in.stream, in.own = stream, make([]byte, 4<<10) }

// try reads without blocking. If it returns false, the runtime calls it again when the socket is
// readable.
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

// wanted returns how many bytes to read. While memory is tight it reads little beyond the frame that
// has begun, because the next frame may have to wait and would hold memory meanwhile. It also stops at
// the end of a large frame, because one byte more would make the buffer grow and copy the whole frame
// again.
func (in *input) wanted() int {
	size := in.frameSize()
	if size > len(scratch{}) || in.budget.Tight() {
		return min(len(scratch{}), max(size, outbox.UnchargedBytes)-len(in.partial))
	}
	return len(scratch{})
}

func (in *input) release() {
	if in.scratch != nil {
		scratchPool.Put(in.scratch)
		in.scratch = nil
	}
}

// read waits for more bytes, and returns the bytes that were kept followed by the new ones. The result
// is valid until keep is called.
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

// frameSize returns the size of the incomplete frame, including its four bytes of length. It returns 0
// if those four bytes have not all arrived.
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

// keep saves rest, the unhandled end of what read returned, for the next read. It gives the borrowed
// buffer back.
func (in *input) keep(rest []byte) {
	switch {
	case len(rest) == 0:
		in.partial = nil
	case len(rest) != len(in.partial):
		in.partial = bytes.Clone(rest)
	}
	in.release()
}

// cutFrame returns the payload of the first frame in data, and what follows it. The payload is nil if
// the frame is incomplete.
func cutFrame(data []byte, maxBuffer int64) (frame, rest []byte, err error) {
	if len(data) < 4 {
		return nil, data, nil
	}
	length := int(int32(binary.BigEndian.Uint32(data)))
	switch {
	case length < 0:
		return nil, nil, fmt.Errorf("malformed frame: negative length %d", length)
	case int64(length) > maxBuffer:
		return nil, nil, fmt.Errorf("%w: length %d, and jute.maxbuffer (or for ClickHouse a sixteenth of zabkeeper.maxQueuedBytes) allows %d", errTooLarge, length, maxBuffer)
	case len(data) < 4+length:
		return nil, data, nil
	}
	return data[4 : 4+length], data[4+length:], nil
}

// completeHandshake cuts a connection's first frame again, because a handshake may be longer than it declares. The
// payload is nil if its end is yet to come.
func completeHandshake(data, declared []byte) (frame, rest []byte) {
	end := 4 + proto.HandshakeLength(declared)
	if len(data) < end {
		return nil, data
	}
	return data[4:end], data[end:]
}
