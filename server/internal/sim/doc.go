// Package sim runs whole ensembles in one goroutine: the real zab, replica, tree
// and store, on a disk in memory, with a simulated network and clock. One seed
// decides everything, so a failure can be replayed exactly. It is all tests.
package sim
