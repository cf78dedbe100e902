package certs

import (
	"cmp"
	"errors"
	"io"
	"syscall"
)

// BeginsTLS reports whether a connection starts with a TLS handshake. It waits for the first byte
// and leaves that byte unread. None of the plain protocols on these ports begins with the same
// byte.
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
	err = cmp.Or(err, peekErr)
	if err == nil && n == 0 {
		err = io.EOF
	}
	return first[0] == handshakeRecord, err
}
