// Package incident shows that an operator can answer an incident from one terminal: who holds a lock, who changed a
// znode and who makes the load. It runs the built binary's commands against live ensembles, also beside Apache, and
// as a stranger. The tests are behind the build tag conformance.
package incident
