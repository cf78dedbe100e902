// Package ensemble shows that several servers work together over real sockets: clients on any member, changes of
// membership, and networks that misbehave. The servers run in the test's process, so the tests need only Go, and every
// address is on loopback.
package ensemble
