// Package mixed tests ensembles in which ZabKeeper and Apache ZooKeeper 3.8 or 3.9 processes serve together, each
// kind in each role. Its tests are behind the build tag conformance.
package mixed
