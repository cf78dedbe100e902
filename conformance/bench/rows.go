package main

import "github.com/zabkeeper/zabkeeper/conformance/internal/harness"

// The sizes that -shrink divides. In a group that grows, they are multiplied by ten for the second side.
const (
	largeZnodes    = 1_000_000
	steadyZnodes   = 500_000
	watcherCount   = 1000
	sessionCount   = 5000
	childCount     = 100_000
	watchCount     = 200_000
	ephemeralCount = 100_000
)

var (
	reading   = mix{conns: 16, inFlight: 64, reads: 1}
	writing   = mix{conns: 16, inFlight: 64, writes: 1}
	mostly    = mix{conns: 16, inFlight: 64, reads: 9, writes: 1}
	unbatched = mix{conns: 16, inFlight: 64, reads: 1, singly: true}
	lockstep  = mix{conns: 64, inFlight: 1, reads: 2, writes: 1}
)

func comparison() []group {
	ahead := times(1)
	return []group{
		{versus, 1, []row{
			newRow("empty/start", measureEmptyStart, times(10)),
			newRow("empty/memory", measureEmptyMemory, times(3)),
			newRow("empty/sessions", measureSessionMemory, under(9)),
		}},
		{versus, 1, []row{
			newRow("one/getData", reading.on(hot, hotZnodes), times(12)),
			newRow("one/setData", writing.on(hot, hotZnodes), times(4)),
			newRow("one/mixed", mostly.on(hot, hotZnodes), times(5)),
			newRow("one/lockstep", lockstep.on(hot, hotZnodes), times(1.3)),
			newRow("one/latency", measureLoneWriter, times(1.25)),
			newRow("one/watchers", measureFanOut, times(1.2)),
			newRow("one/createDelete", measureCreateDelete, ahead),
			newRow("one/multi", measureMulti, ahead),
			newRow("one/getChildren", measureGetChildren, ahead),
			newRow("one/get10kB", reading.on(bulky, hotZnodes), ahead),
			newRow("one/set10kB", writing.on(bulky, hotZnodes), ahead),
		}},
		{versus, 1, []row{newRow("steady/snapshot", measureSteady, times(3), times(5))}},
		{versus, 1, []row{
			newRow("million/memory", measureLargeMemory, times(2.2)),
			newRow("million/overwritten", measureOverwritten),
			newRow("million/getData", reading.atRest, times(10)),
			newRow("million/getSingly", unbatched.atRest, ahead),
			newRow("million/setData", measureLargeWrites, times(4), times(3)),
			newRow("million/mixed", mostly.aroundSnapshot, ahead, ahead),
			newRow("million/lockstep", lockstep.aroundSnapshot, ahead, ahead),
			newRow("million/start", measureLargeStart, times(6)),
		}},
		{versus, 1, []row{newRow("clickHouse/work", measureClickHouseWork, ahead, ahead)}},
		{versus, 3, []row{
			newRow("three/getData", reading.on(hot, hotZnodes), times(12)),
			newRow("three/setData", writing.on(hot, hotZnodes), times(5)),
			newRow("three/mixed", mostly.on(hot, hotZnodes), times(4)),
			newRow("three/lockstep", lockstep.on(hot, hotZnodes), times(1.5)),
			newRow("three/latency", measureLoneWriters, times(1.25), times(1.25)),
		}},
		// These rows lay out servers of their own. The first goal is the bound on the worst loss, and the second the aim.
		{versus, 1, []row{
			newRow("loss/SIGTERM", losing(harness.Stopped), under(250), under(20)),
			newRow("loss/transfer", losing(harness.HandedOver), under(250), under(20)),
			newRow("loss/kill", losing(harness.Killed), under(250), under(30)),
			newRow("loss/freeze", losing(harness.Frozen), under(1000), under(500)),
			newRow("loss/cut", losing(harness.CutOff), under(1000), under(500)),
			newRow("loss/disk", measureHungDisk, under(5000)),
		}},
		{versus, 3, []row{
			newRow("threeLarge/getData", reading.atRest, times(15)),
			newRow("threeLarge/setData", measureLargeWrites, times(3.5)),
			newRow("threeLarge/mixed", mostly.aroundSnapshot, ahead, ahead),
			newRow("threeLarge/lockstep", lockstep.aroundSnapshot, ahead, ahead),
		}},
		{alone, 1, []row{newRow("loss/killLarge", losingWith(largeZnodes, harness.Killed), under(250), under(30))}},
	}
}

func scaling() []group {
	// This goal lets an item cost at most 1.5 times as much at ten times the size.
	level := growth(1.5)
	// Memory per znode is to stay the same, but for the moment at which the collector has last run.
	same := growth(1.1)
	return []group{
		{tenfold, 1, []row{
			newRow("znodes/create", measureCreate, level, same),
			newRow("znodes/get", measureGet, level),
			newRow("znodes/cycle", measureCycle, times(0.7), same, level),
			newRow("znodes/snapshot", measureSnapshot, level),
			newRow("znodes/restart", measureRestart, level, same),
			newRow("znodes/catchUp", measureCatchUp, level),
		}},
		{alone, 1, []row{
			newRow("clickHouse/load", measureClickHouseLoad, under(200)),
			newRow("clickHouse/snapshot", measureClickHouseSnapshot),
			newRow("clickHouse/restart", measureClickHouseRestart, under(200)),
			newRow("clickHouse/catchUp", measureClickHouseCatchUp),
		}},
		// The follower is never to be dropped, and neither it nor the leader may come near holding two trees.
		{alone, 3, []row{
			newRow("absence/short", measureShortAbsence, under(1), under(1.5), under(1.5)),
			newRow("absence/long", measureLongAbsence, under(1), under(1.5), under(1.5)),
		}},
		{tenfold, 1, []row{newRow("children", measureChildren, level, level, level, level, level)}},
		{tenfold, 1, []row{newRow("watches", measureWatches, level, level, level)}},
		{tenfold, 1, []row{newRow("sessions", measureSessions, level, level, level)}},
		{versus, 1, []row{newRow("ephemerals/siblings", measureCloseOfSiblings, times(10), times(10))}},
		{versus, 1, []row{newRow("ephemerals/locks", measureCloseOfLocks, times(5), times(5))}},
		{alone, 1, []row{newRow("delete", measureDelete, under(releaseLimit.Seconds()))}},
		{alone, 1, []row{
			newRow("limit/cgroup", measureInCgroup, under(100)),
			newRow("limit/GOMEMLIMIT", measureWithGoLimit, under(100)),
		}},
		{alone, 1, []row{newRow("limit/none", measureWithoutLimit)}},
		{alone, 1, []row{newRow("mutex", measureContention, under(1), under(1), under(1))}},
	}
}
