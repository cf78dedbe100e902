// Package install tests what `make dist` and `go install` give, away from the checkout.
package install
