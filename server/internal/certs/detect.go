package certs

import (
	"cmp"
	"errors"
	"io"
	"syscall"
)

// BeginsTLS waits for a connection's first byte, and leaves it unread. No plain
// protocol on these ports begins as a TLS handshake does.
func BeginsTLS(conn syscall.Conn) (bool, error) {
	const handshakeRecord = 0x16
	raw, err := conn.SyscallConn()
	if err != nil {
		return false, err
	}
	var first [1]byte
	var n int
	var peekErr error
	err = raw.Read(func(fd uintptr) bool {
		n, _, peekErr = syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK)
		return !errors.Is(peekErr, syscall.EAGAIN)
	})
	if err = cmp.Or(err, peekErr); err == nil && n == 0 {
		err = io.EOF
	}
	return first[0] == handshakeRecord, err
}
