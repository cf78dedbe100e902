// Package maintenance shows that an operator can look after an ensemble's data and members: back up and restore,
// inspect and repair a data directory, replace a lost disk or quorum, and add servers. It runs the manual's procedures
// with the built binary, also on Apache's files and servers. The tests are behind the build tag conformance.
package maintenance
