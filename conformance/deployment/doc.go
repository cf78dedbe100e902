// Package deployment shows that the built binary is started, stopped and checked the way operators do it: by
// zkServer.sh, the container's entry point, the Compose file, signals, and the commands status and
// check. It also runs the manual's steps for migrating from Apache. The tests are behind the build tag conformance.
package deployment
