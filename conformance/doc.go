// Package conformance tests the built binary with real clients and against Apache ZooKeeper.
//
// Its tests are behind the build tag conformance, and `make conformance` fetches their tools and runs them.
// To learn whether a test or ZabKeeper is wrong, run the test on Apache:
//
//	go test -tags conformance ./conformance -run TestCurator -subject Apache39
//
// Apache does not pass them all. It has no lock on its directory, and cannot always replay its log over a snapshot
// that it took under load.
package conformance
