// Package differential sends the same random requests, valid and invalid, to
// ZabKeeper and to Apache ZooKeeper 3.9, and demands the same replies and
// watch events in the same order. Times, session ids and the order of lists
// that have none are ignored. Requests that Apache mishandles are left to
// package protocol.
//
// One test compares standalone servers. The other compares ensembles of three,
// whose sessions move among the leader and the followers, and kills both
// leaders halfway. There, ports and the number of elections are ignored too.
//
// The tests need the build tag conformance. A seed decides every request of a
// run, and these variables choose the runs:
//
//	DIFFERENTIAL_SEEDS   one seed, such as 7, or a range, such as 2-50 (default 1)
//	DIFFERENTIAL_ROUNDS  rounds per seed and configuration
package differential
