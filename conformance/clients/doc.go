// Package clients shows that real client libraries and shells work with the built binary, that they resume their
// sessions after a crash, and that they do not notice the loss of a leader. Each directory here holds the programs that
// drive one client. The Go client's calls and recipes are tested in package gozk.
//
// The tests are behind the build tag conformance. To learn whether a test or ZabKeeper is wrong, run it on Apache:
//
//	go test -tags conformance ./conformance/clients -run TestCurator -subject Apache39
package clients
