// Package protocol tests a server in this process, on the wire, for what a
// comparison with Apache cannot show: the handshake, time, concurrency, limits,
// malformed input, and the requests that Apache mishandles. It needs only Go.
package protocol
