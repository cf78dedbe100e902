package main

// neverReconnect is the nemesis whose clients stay on their connections. It aims at no bug in particular, and what
// counts is a complaint about its workload.
var neverReconnect = test{
	dir: "conformance/nemesis", name: "TestNemesisWithClientsThatNeverReconnect", process: true, says: "/journal: ",
}

// These bugs are compiled into the binary that the nemesis runs.
var nemesisMutants = []mutant{{
	name:     "applied-write-sent-again",
	file:     "server/internal/frontend/order.go",
	right:    "if f.inFlight.isAnswer(x) {",
	wrong:    "if !f.holding && f.inFlight.isAnswer(x) {",
	caughtBy: []test{neverReconnect},
}, {
	// Every reply is right here, so only the final tree shows the bug.
	name:     "held-create-sent-twice",
	file:     "server/internal/frontend/hold.go",
	right:    "f.sendWrite(q)",
	wrong:    "if f.sendWrite(q); q.Op == proto.OpCreate { f.leader.Write(q.forwarded(), &q.Request) }",
	caughtBy: []test{neverReconnect},
}, {
	name:     "held-write-never-sent",
	file:     "server/internal/frontend/hold.go",
	right:    "f.sendWrite(q)",
	wrong:    "if q.after == unsent { f.sendWrite(q) }",
	caughtBy: []test{neverReconnect},
}, {
	name:     "no-events-while-holding",
	file:     "server/internal/frontend/order.go",
	right:    "f.Announce(x, outcome.Events)",
	wrong:    "if !f.holding { f.Announce(x, outcome.Events) }",
	caughtBy: []test{neverReconnect},
}}
