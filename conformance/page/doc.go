// Package page tests the status page in headless Chromium, against the built binary.
package page
