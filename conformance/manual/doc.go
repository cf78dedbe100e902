// Package manual tests that the README and the pages under docs hold together.
package manual
