// Package operating tests the commands for data and backups, with Apache's files and servers, and
// runs the procedures of docs/operate/operating.md.
package operating
