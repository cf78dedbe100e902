package main

// continuityMutants has a bug for each trap of docs/internals/continuity.md, and for each part of the lease.
var continuityMutants = []mutant{{
	name:     "move-ignored",
	file:     "server/internal/frontend/order.go",
	right:    "x.Type == txn.CloseSession || x.IsMove()",
	wrong:    "x.Type == txn.CloseSession",
	caughtBy: []test{seeds, sim("TestAWriteIsNotSentAgainAfterItsSessionHasMoved")},
}, {
	name:     "unrecorded-moves-trusted",
	file:     "zab/holding.go",
	right:    "n.movesSince <= n.outage.PreviousEpoch && ",
	wrong:    "",
	caughtBy: []test{sim("TestAMemberLetsGoIfALeaderInBetweenRecordedNoMoves")},
}, {
	name:     "settled-without-sync",
	file:     "server/internal/frontend/hold.go",
	right:    "f.leader.Sync(barrier())",
	wrong:    "f.sendAgain()",
	caughtBy: []test{seeds, sim("TestAWriteThatTheSameLeaderHasPendingIsNotSentAgain")},
}, {
	name:     "no-claim",
	file:     "server/internal/frontend/hold.go",
	right:    "f.leader.Claim(withSecrets, others)",
	wrong:    "f.leader.Claim(withSecrets[:0], others[:0])",
	caughtBy: []test{sim("TestTheLeaderRefusesAWriteThatAnObserversOldMasterStillHas")},
}, {
	name:     "reroute-ignored",
	file:     "server/internal/frontend/hold.go",
	right:    "if !rerouted ||",
	wrong:    "if true ||",
	caughtBy: []test{sim("TestALocalSessionWithAWriteInFlightEndsWhenItsObserverIsRerouted")},
}, {
	name:     "late-claim-taken",
	file:     "server/internal/session/lease.go",
	right:    "s.movedAt <= held.Applied && ",
	wrong:    "",
	caughtBy: []test{sim("TestAClaimThatComesAfterAMoveIsIgnored")},
}, {
	name:     "late-route-taken",
	file:     "server/internal/session/lease.go",
	right:    "movedAt <= applied {",
	wrong:    "true {",
	caughtBy: []test{sim("TestAClaimThatComesAfterAMoveBehindTheSameMasterIsIgnored")},
}, {
	name:     "abandoned-handshake-taken",
	file:     "server/internal/frontend/hold.go",
	right:    "q.awaitsSession() && f.mayBeAbandoned(q)",
	wrong:    "false",
	caughtBy: []test{sim("TestAHandshakeThatItsClientHasAbandonedMovesNoSession")},
}, {
	name:     "opened-twice",
	file:     "server/internal/frontend/order.go",
	right:    "if f.inFlight.isAnswer(x) {",
	wrong:    "if f.inFlight.isAnswer(x) && !(f.holding && x.Type == txn.CreateSession) {",
	caughtBy: []test{sim("TestSessionsOpenAndCloseThroughAnElection")},
}, {
	name:     "close-not-sent-again",
	file:     "server/internal/frontend/hold.go",
	right:    "case !f.isConnected(q.client):",
	wrong:    "case !f.isConnected(q.client) || q.Op == proto.OpCloseSession:",
	caughtBy: []test{sim("TestSessionsOpenAndCloseThroughAnElection")},
}, {
	name:     "reconfig-sent-again",
	file:     "server/internal/frontend/order.go",
	right:    "if f.inFlight.isAnswer(x) {",
	wrong:    "if f.inFlight.isAnswer(x) && !(f.holding && x.Type == txn.Reconfig) {",
	caughtBy: []test{sim("TestAReconfigIsAnsweredThroughAnElection")},
}, {
	name:     "held-through-snap",
	file:     "zab/node.go",
	right:    `n.letGo("this member has taken a snapshot, which hides what became of its requests")`,
	wrong:    "",
	also:     edit{"server/internal/replica/apply.go", "r.frontend.LetGo()", ""},
	caughtBy: []test{seeds, sim("TestAMemberThatTakesASnapLetsGo")},
}, {
	name:     "foreign-history-truncated",
	file:     "zab/catchup.go",
	right:    " && m.bothConfirmed(h.handshake)",
	wrong:    "",
	caughtBy: []test{sim("TestAFullServerStaysOutOfAnEnsembleThatHasTakenWrites")},
}, {
	name:     "tail-applied-early",
	file:     "zab/leader.go",
	right:    "l.adoptedAt = l.now",
	wrong:    "l.adoptedAt = l.now; l.apply(l.history.Last())",
	caughtBy: []test{seeds, sim("TestNoClientSeesANewLeadersTailBeforeAQuorumHasIt")},
}, {
	name:     "read-after-later-write",
	file:     "server/internal/replica/apply.go",
	right:    "r.frontend.Applying(x)",
	wrong:    "",
	also:     edit{"server/internal/replica/apply.go", "state.ApplyDecoded(x)", "state.ApplyDecoded(x); r.frontend.Applying(x)"},
	caughtBy: []test{seeds, sim("TestAReadBehindALostSyncDoesNotSeeTheWriteAfterIt")},
}, {
	name:     "pings-held",
	file:     "server/internal/frontend/order.go",
	right:    "f.holding && q.isPing()",
	wrong:    "false",
	caughtBy: []test{sim("TestAHeldWriteStarvesNoPing")},
}, {
	name:     "refusal-sent-again",
	file:     "server/internal/frontend/order.go",
	right:    "if f.inFlight.isAnswer(x) {",
	wrong:    "if f.inFlight.isAnswer(x) && !(f.holding && x.Type == txn.Error) {",
	caughtBy: []test{seeds, sim("TestRefusedWritesAndMultisGetTheirTrueResults")},
}, {
	name:     "upgraded-twice",
	file:     "server/internal/frontend/order.go",
	right:    "q.upgrades && !f.view.Tree().HasSession(c.session)",
	wrong:    "q.upgrades",
	caughtBy: []test{sim("TestAnUpgradeThatTookEffectWithoutItsWriteIsNotSentAgain")},
}, {
	name:     "observer-loses-events",
	file:     "server/internal/replica/apply.go",
	right:    "r.frontend.Applied(x, state.Outcome())",
	wrong:    "if r.frontend.IsHolding() && !r.node.Membership().IsVoter(r.options.Zab.ID) { state.Outcome().Events = nil }; r.frontend.Applied(x, state.Outcome())",
	caughtBy: []test{seeds, sim("TestObserversRideThroughAsFollowersDo")},
}, {
	name:     "dismissed-in-flight",
	file:     "server/internal/frontend/drain.go",
	right:    "c.queue.first == nil || c.queue.first.tooLate",
	wrong:    "true",
	caughtBy: []test{seeds, sim("TestARollingRestartLeavesNoRequestInDoubt")},
}, {
	name:     "answered-without-lease",
	file:     "server/internal/frontend/lease.go",
	right:    "if c.mayBeAnswered(now) {",
	wrong:    "if true {",
	caughtBy: []test{seeds, sim("TestALocksHolderDoubtsFirstWhenItsReplicaIsStuck"), cutOff},
}, {
	name:     "expiry-without-report",
	file:     "server/internal/session/expiry.go",
	right:    "!leased || ",
	wrong:    "!leased || true || ",
	caughtBy: []test{cutOff},
}, {
	name:     "lost-lease-forgotten",
	file:     "server/internal/session/lease.go",
	right:    "s.allowForLease(leaseRenewed)",
	wrong:    "",
	caughtBy: []test{cutOff},
}, {
	name:     "old-lease-forgotten",
	file:     "server/internal/session/table.go",
	right:    "if leases {",
	wrong:    "if false {",
	caughtBy: []test{seeds, cutOff},
}, {
	name:     "observer-not-vouched-for",
	file:     "server/internal/session/lease.go",
	right:    "if r.link == link {",
	wrong:    "if false {",
	caughtBy: []test{sim("TestAnObserverMasterVouchesForAnObserverThatItHasLost")},
}, {
	name:     "late-observer-not-vouched-for",
	file:     "server/internal/replica/requests.go",
	right:    "r.sessions.Vouch(link)",
	wrong:    "_ = link",
	caughtBy: []test{sim("TestAnObserverMasterVouchesForAnObserverThatItHasLost")},
}, {
	name:     "last-event-not-counted",
	file:     "server/internal/frontend/lease.go",
	right:    "c.written.Store(int64(now))",
	wrong:    "",
	caughtBy: []test{{dir: "server/internal/frontend", name: "TestAFrameJustBeforeAPingLeavesTheClientTimeToDoubt"}},
}, {
	name:     "lease-outlasts-masters",
	file:     "zab/heartbeat.go",
	right:    " - max(h.echoedAt-min(m.Lease(), m.now), 0)",
	wrong:    "",
	caughtBy: []test{cutOff},
}, {
	name:     "timeout-from-handshake",
	file:     "server/internal/session/lease.go",
	right:    "s.allowForLease(t.clock.Elapsed)",
	wrong:    "",
	caughtBy: []test{sim("TestALocksHolderDoubtsFirstAfterASlowResumption"), sim("TestALocksHolderDoubtsFirstAfterAStaleResumption")},
}}

// cutOff tries the lease on every kind of member.
var cutOff = sim("TestALocksHolderDoubtsFirstWhenItsServerIsCutOff")
