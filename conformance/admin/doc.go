// Package admin compares the four-letter words and the admin server's commands
// with Apache's, in every mode.
package admin
