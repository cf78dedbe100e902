// Package install tests the packages, the tarball and the binary of `go install`, outside the checkout.
package install
