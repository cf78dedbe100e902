// Package apps runs real applications, unmodified, on an ensemble that loses its leader.
//
// Its tests are behind the build tag apps, and `make apps` fetches the applications and runs them. Each directory
// here pins one, beside the code that gives it work. To learn whether a test or ZabKeeper is wrong, run it on Apache:
//
//	make apps TESTFLAGS="-run TestSolr -subject Apache39"
package apps
