// Package members tests ensembles over real sockets: clients on any member,
// changes of membership, and networks that misbehave. The servers run in the
// test's process, and every address is on loopback.
package members
