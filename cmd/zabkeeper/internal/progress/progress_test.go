package progress

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestABarAppearsOnlyOnceTheWorkIsLongAndLeavesNoTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		b := New(&screen)
		b.Items("importing", 4)
		if b.Add(1); screen.Len() > 0 {
			t.Fatalf("drawn at once: %q", &screen)
		}
		time.Sleep(patience)
		b.Add(1)
		b.Add(5)
		b.Clear()
		if text := screen.String(); !strings.Contains(text, "importing  50%") || !strings.HasSuffix(text, "\r\x1b[K") {
			t.Fatalf("drawn: %q", text)
		}
	})
}
