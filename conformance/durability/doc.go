// Package durability shows that the built binary keeps every acknowledged write, or refuses to start and says why.
// Its tests kill the server, damage its files, fill its disk, and hand its data directory to Apache and back.
//
// The tests are behind the build tag conformance. To learn whether a test or ZabKeeper is wrong, run it on Apache:
//
//	go test -tags conformance ./conformance/durability -run TestTornTail -subject Apache39
//
// Apache does not pass them all. It has no lock on its directory, and cannot always replay its log over a snapshot
// that it took under load.
package durability
