package harness

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
)

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal ends the test unless got and want are deeply equal.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	Check(t, compare(what, got, want))
}

// Eventually waits until get returns want.
func Eventually[T any](t testing.TB, what string, get func() T, want T) {
	t.Helper()
	Check(t, Poll(func() error { return compare(what, get(), want) }))
}

// Await waits until done is true.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	Eventually(t, what, done, true)
}

func compare[T any](what string, got, want T) error {
	if reflect.DeepEqual(got, want) {
		return nil
	}
	return fmt.Errorf("%s:\ngot  %.4000s\nwant %.4000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
}

// WantIn fails the test for each part that text lacks.
func WantIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// WantNotIn fails the test for each part that text has.
func WantNotIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

// ReadFile is os.ReadFile for a test.
func ReadFile(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	Check(t, err)
	return string(text)
}
