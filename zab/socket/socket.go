// Package socket has what the client port and the links between servers both need of a socket, and package net lacks.
package socket

import "syscall"

// TryWrite writes as much of b as the socket takes without waiting, and returns how many bytes that is. An error is left
// for the next ordinary write to find.
func TryWrite(raw syscall.RawConn, b []byte) (n int) {
	_ = raw.Write(func(fd uintptr) bool {
		n, _ = syscall.Write(int(fd), b)
		return true
	})
	return max(n, 0)
}
