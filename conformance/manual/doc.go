// Package manual checks the links of the README and the manual, in the checkout and in what `make dist` packages.
package manual
