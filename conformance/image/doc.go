// Package image tests the archive of `make image`: how it is built and pushed, and its programs,
// which run under bubblewrap as a container engine would run them. `make kubernetes` runs the tests,
// which need Linux and root.
package image
