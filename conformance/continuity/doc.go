// Package continuity shows that the clients of real processes do not notice the loss of a leader. It covers what the
// simulator lacks: the client port, the connections between servers, signals, and other versions of the server.
//
// The tests are behind the build tag conformance, and need Linux. All run with tickTime=2000 and syncLimit=5.
package continuity
