// Package nemesis kills, pauses, partitions, reconfigures and damages ensembles of real processes while clients work,
// and checks what the clients saw. Its tests need the conformance tag; `make soak` runs them for longer.
//
// In one test the clients move between servers, as libraries do. In the other they never reconnect, and so show that a
// member keeps its connections through the loss of a leader.
//
// A run is a series of rounds on one ensemble. Each round has its own znodes, clients and histories, which are checked
// and dropped when it ends, so that a run of any length needs the same memory.
package nemesis
