package main

// catchUpMutants has a bug for each rule of a catch-up from the log, and of a learner that drops its tree.
var catchUpMutants = []mutant{{
	name:     "log-gap-sent",
	file:     "zab/catchup_log.go",
	right:    "!m.history.isNext(last, t.Zxid)",
	wrong:    "!t.Zxid.Follows(last)",
	caughtBy: []test{moreSeeds, sim("TestALogThatLacksTheEndOfAnEpochIsNotSent")},
}, {
	name:     "last-txn-not-compared",
	file:     "zab/catchup_log.go",
	right:    " || txns[0].sum() != h.handshake.LastSum",
	wrong:    "",
	caughtBy: []test{sim("TestAMemberWithAnotherTxnUnderTheSameZxidGetsNoLog")},
}, {
	name:     "uncommitted-log-sent",
	file:     "zab/catchup_log.go",
	right:    "return n.lastServed",
	wrong:    "return n.history.lastApplied()",
	caughtBy: []test{seeds, sim("TestANewLeaderSendsNoUncommittedTxnFromItsLog")},
}, {
	name:     "leads-without-tree",
	file:     "zab/leader.go",
	right:    "n.reload(nil)",
	wrong:    "",
	caughtBy: []test{sim("TestAMemberWhoseSnapBreaksOffLoadsItsTreeForWhatComesNext")},
}}
