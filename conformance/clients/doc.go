// Package clients shows that real client libraries and shells work with the built binary, also when the leader is
// killed. Each directory here holds the program that drives one client. The Go client is tested in package gozk.
//
// The tests are behind the build tag conformance. To learn whether a test or ZabKeeper is wrong, run it on Apache:
//
//	go test -tags conformance ./conformance/clients -run TestCurator -subject Apache39
package clients
