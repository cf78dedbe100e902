// Package sim runs whole ensembles in one goroutine. The zab, replica, tree and store are the real
// code; the disks, the network and the clock are simulated. One seed decides every random choice,
// so a failure can be replayed exactly:
//
//	make sim FIRST=4711 SEEDS=1 SIMFLAGS=-trace
//
// The package consists only of tests. They are of three kinds. A random run (TestSeeds) lets the
// seed choose the settings, the requests and the faults. A schedule is a function that takes an
// ensemble through one particular sequence of faults. A script runs a single real server and plays
// its peers packet by packet, so it can send what only Apache would send.
//
// # Types
//
//   - A world is one run: the servers, the clients, the network, and a queue of timed events.
//   - A server is a machine, with what outlives a crash, such as its disks.
//   - A process is one run of a server, from a start to the next crash.
//   - The ledger watches all that the servers store and send, and fails the run if one of the
//     invariants in docs/internals/replication.md is broken. Clients check their replies against it.
//   - A subject is the one real server of a script. It runs without a world or a ledger.
//   - A wire is a script's end of a quorum connection to its subject.
//
// # Files
//
// All names end in _test.go.
//
//	sim                         play, which runs a schedule, and TestSeeds
//	world                       the settings, the clock and the event queue
//	server, process, tasks      starting and crashing; stepping the replica; disk work
//	memberships                 a server's zoo.cfg and dynamic files
//	network, transport          connections and partitions; a process's use of them
//	client, client_watches      the clients, and their checks of replies and events
//	connection, calls           a client's connection, and the requests on it
//	ledger, ledger_*, model     the checks
//	chaos, workload             the course of a random run, and its requests
//	faults, faults_*, dataloss  the faults
//	steps, steps_*              the steps from which schedules are written
//	script, script_*            the subject, and the steps from which scripts are written
//	schedules, schedules_disk   Apache's known bugs
//	apache_*                    scripts, named after the part that Apache plays or the topic
//
// Each remaining file has the schedules and scripts on one topic, which its first comment names.
//
// # Writing a schedule
//
// Pass a setup and a function to playSeeds:
//
//	playSeeds(t, plainSetup(3), func(w *world) {
//		leader, a, b := w.threeServing()
//		w.join(leader).create("/x")
//		leader.cutPower()
//		w.serve(a, b)
//		w.require(w.join(a).sees("/x"), "an acknowledged write is lost")
//	})
//
// Simulated time passes only in steps that wait, such as run, await, serve and create. To place a
// fault at an exact point, call awaitPacket or awaitFileCall first; to try a power cut at every
// point, use atEveryFileCall. The ledger checks the invariants throughout, so a schedule asserts
// only what is particular to it. To see every event, add -v -args -trace to go test.
//
// A script starts from newSubject. The comments on subject and wire give its notation.
package sim
