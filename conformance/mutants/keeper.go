package main

// keeperMutants has the worst mistakes that ClickHouse Keeper's reads and writes allow.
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
}, {
	name:     "unreadable-child-listed",
	file:     "server/internal/frontend/listing.go",
	right:    "if !l.namesOnly && !l.mayRead(n) {",
	wrong:    "if false {",
	caughtBy: []test{{dir: "server/internal/frontend", name: "TestAListShowsNoChildThatMayNotBeRead"}},
}, {
	name:     "unreadable-subtree-listed",
	file:     "datatree/subtree.go",
	right:    " && w.shown(w.node(n)) {",
	wrong:    " {",
	caughtBy: []test{{dir: "datatree", name: "TestAFrozenSubtreeIsWalkedAsItWas"}},
}, {
	name:     "long-list-not-frozen",
	file:     "server/internal/frontend/keeper_read.go",
	right:    "l.subtree.Freeze()",
	wrong:    "",
	caughtBy: []test{{dir: "server/internal/frontend", name: "TestAListShowsTheTreeOfItsTurnHoweverLateItIsWritten"}},
}, {
	name:     "large-read-not-frozen",
	file:     "datatree/subtree.go",
	right:    "f.top = t.freeze(n)",
	wrong:    "f.top = n",
	caughtBy: []test{{dir: "server/internal/frontend", name: "TestAListShowsTheTreeOfItsTurnHoweverLateItIsWritten"}},
}, {
	name:     "frozen-acls-changed",
	file:     "datatree/acl.go",
	right:    "t.byID = slices.Clone(t.byID)",
	wrong:    "_ = slices.Clone(t.byID)",
	caughtBy: []test{{dir: "datatree", name: "TestAFrozenSubtreeIsWalkedAsItWas"}},
}}
