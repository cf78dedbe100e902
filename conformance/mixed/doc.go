// Package mixed shows that ZabKeeper serves in one ensemble with Apache ZooKeeper 3.8 or 3.9, with each kind in each
// role, and that an ensemble can be upgraded from the last release one server at a time. The tests are behind the build
// tag conformance.
package mixed
