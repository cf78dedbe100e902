// Package operator tests zkServer.sh, the container's entry point, and the
// commands status and check, beside ZabKeeper and Apache.
package operator
