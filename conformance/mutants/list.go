package main

func sim(name string) test     { return test{dir: "server/internal/sim", name: name} }
func store(name string) test   { return test{dir: "zab/store", name: name} }
func process(name string) test { return test{dir: "conformance/durability", name: name, process: true} }

// seeds is the test that runs the simulator's random schedules, which aim at no bug in particular.
// It must fail for a violation, and not only for a branch that it no longer reaches.
var seeds = test{dir: "server/internal/sim", name: "TestSeeds", says: ": seed "}

// moreSeeds is for a bug that only one seed in some hundreds meets, and which the usual number would find by luck.
var moreSeeds = test{dir: seeds.dir, name: seeds.name, says: seeds.says, flag: "-seeds=2000"}

// docs/internals/testing.md says in words what each of these does.
var mutants = []mutant{{
	name:     "ack-before-sync",
	file:     "zab/learner_broadcast.go",
	right:    "l.unacked[0] <= l.tickets.durable",
	wrong:    "l.unacked[0] <= l.history.Last()",
	caughtBy: []test{seeds, sim("TestEveryProposalGetsItsOwnAckEvenAfterItsCommit")},
}, {
	name:     "leader-counts-unsynced",
	file:     "zab/broadcast.go",
	right:    "return l.tickets.durable",
	wrong:    "return l.history.Last()",
	caughtBy: []test{seeds, sim("TestAStandaloneServerLosesNothingAcknowledgedToAPowerCut")},
}, {
	name:     "commit-one-vote-short",
	file:     "zab/broadcast.go",
	right:    "return l.storedBy(id) >= stored",
	wrong:    "return l.storedBy(id) >= stored || id == l.voters()[0]",
	caughtBy: []test{seeds, sim("TestACommitTakesAQuorumOfDisksWhichNeedNotIncludeTheLeaders")},
}, {
	name:     "epoch-before-history",
	file:     "zab/learner_sync.go",
	right:    "l.begun, l.received, l.committed = true, zxid, zxid",
	wrong:    "l.begun, l.received, l.committed = true, zxid, zxid; l.setCurrentEpoch(l.epoch)",
	caughtBy: []test{seeds, sim("TestACrashInADiffNeverLeavesTheEpochWithoutItsHistory")},
}, {
	name:     "skipped-trunc",
	file:     "zab/learner_sync.go",
	right:    "l.epoch && keep < last",
	wrong:    "l.epoch && false",
	caughtBy: []test{seeds, sim("TestACrashInATruncNeverRevivesTheDeadTail")},
}, {
	name:     "sync-without-quorum",
	file:     "zab/answers.go",
	right:    "a.round = l.wantRound()",
	wrong:    "a.round = 0",
	caughtBy: []test{sim("TestADeposedLeaderAnswersNoSync")},
}, {
	name:     "event-after-reply",
	file:     "server/internal/frontend/order.go",
	right:    "f.Announce(x, outcome.Events)",
	wrong:    "defer f.Announce(x, outcome.Events)",
	caughtBy: []test{seeds, sim("TestAWatchFiresBeforeTheReplyToTheWriteThatFiredIt")},
}, {
	name:     "damaged-counts-early",
	file:     "zab/healing.go",
	right:    "l.phase == upToDate && whole",
	wrong:    "l.phase == upToDate && (whole || true)",
	caughtBy: []test{sim("TestADamagedMemberCountsOnlyWithAllThatWasProposed")},
}, {
	name:     "damage-forgotten",
	file:     "zab/store/quarantine.go",
	right:    "err := s.markDamaged(cause)",
	wrong:    "err := error(nil)",
	caughtBy: []test{store("TestADamagedMemberHasNoHistoryUntilItHasAllOfIt")},
}, {
	name:     "no-directory-sync",
	file:     "zab/vfs/replace.go",
	right:    "return files.SyncDir(filepath.Dir(to))",
	wrong:    "_ = filepath.Dir(to); return nil",
	caughtBy: []test{seeds, store("TestPowerCutAtEveryOperation")},
}, {
	name:     "skipped-checksum",
	file:     "zab/store/logreader.go",
	right:    "sum != uint64(adler32.Checksum(r.txn[:n]))",
	wrong:    "sum != sum",
	caughtBy: []test{store("TestRecoveryWithoutACheckpoint"), process("TestDamagedLog")},
}, {
	name:     "lost-end-unnoticed",
	file:     "zab/store/load.go",
	right:    "r.last < n.synced",
	wrong:    "false",
	caughtBy: []test{store("TestDamageAnywhereIsHarmlessOrRefused"), process("TestDamagedLog")},
}, {
	name:     "checkpoint-not-lowered",
	file:     "zab/store/rewrite.go",
	right:    "s.checkpoint.lower(zxid)",
	wrong:    "",
	caughtBy: []test{store("TestPowerCutAtEveryOperation")},
}, {
	name:     "page-cache-trusted",
	file:     "zab/store/settle.go",
	right:    "v.last <= r.checkpoint.synced",
	wrong:    "true",
	caughtBy: []test{store("TestARestartAfterAFailedSyncLeavesNoHole"), store("TestErrorAtEveryOperation")},
}, {
	name:     "failed-sync-ignored",
	file:     "server/internal/disk/disk.go",
	right:    "err := d.store.Sync()",
	wrong:    "var err error; _ = d.store.Sync()",
	caughtBy: []test{sim("TestAFailedFileCallStopsAFollowerWithoutAHole")},
}, {
	name:     "frozen-leaf-changed",
	file:     "datatree/children.go",
	right:    "p.count, slices.Clone(p.records),",
	wrong:    "p.count, p.records,",
	caughtBy: []test{{dir: "datatree", name: "TestLargeClosesAmongProposalsAndSnapshots"}},
}, {
	name:     "partial-write-repeated",
	file:     "zab/transport/writer.go",
	right:    "c.packets, l.bytes = c.packets[n:], l.bytes-n",
	wrong:    "",
	caughtBy: []test{{dir: "zab/transport", name: "TestPacketsStayWholeAndInOrderWhenTheSocketFills"}},
}}
