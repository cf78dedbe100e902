// Package security tests TLS, SASL, Kerberos, the audit log and the limits on the built binary: with real clients, a
// real KDC, stores from keytool and openssl, and Apache as a peer and as the reference.
package security
