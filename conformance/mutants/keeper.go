package main

// keeperMutants has the worst mistakes that ClickHouse Keeper's writes allow.
var keeperMutants = []mutant{{
	name:     "proposed-children-kept",
	file:     "datatree/removal.go",
	right:    "x.set(path, o.futures[path].exists)",
	wrong:    "x.set(path, o.futures[path].exists && o.tree.find(path).exists())",
	caughtBy: []test{seeds, {dir: "datatree", name: "TestKeepersWritesAgreeWithModel"}},
}, {
	name:     "restored-children-kept",
	file:     "datatree/overlay.go",
	right:    "o.childIndex.next = min(o.childIndex.next, len(o.changes)-len(o.undo))",
	wrong:    "",
	caughtBy: []test{{dir: "datatree", name: "TestARemovalFindsWhatAFailedMultiHadRemoved"}},
}, {
	name:     "offer-outlasts-leader",
	file:     "server/internal/frontend/offer.go",
	right:    "f.close(c)",
	wrong:    "",
	caughtBy: []test{seeds, sim("TestKeepersWritesNeverReachALeaderThatLacksThem")},
}}
