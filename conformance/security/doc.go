// Package security shows that TLS, SASL, Kerberos and the limits keep strangers and greedy clients from doing harm, and
// that the audit log records what clients did.
//
// The tests in the files inprocess_*_test.go start servers inside the test's process. They need only Go, so `make test`
// runs them. The others are behind the build tag conformance. They run the built binary with real clients, a real KDC
// and stores from keytool and openssl, and use Apache both as a peer and as the reference.
package security
