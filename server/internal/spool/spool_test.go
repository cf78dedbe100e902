package spool

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const patience = 2 * time.Second

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func spoolTo(to io.Writer) *Spool {
	return &Spool{To: to, MaxBytes: 3 * blockBytes, Patience: patience, Resumed: func(n int64) { fmt.Fprintln(to, "dropped", n) }}
}

func line(i int) []byte { return fmt.Appendf(nil, "%099d\n", i) }

// slow takes so long over each write.
func slow(each time.Duration, to io.Writer) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		time.Sleep(each)
		return to.Write(p)
	})
}

func TestAStreamThatIsNotReadLosesTheOldestLinesAndIsToldHowMany(t *testing.T) {
	for name, write := range map[string]func(*Spool, []byte){"Write": func(s *Spool, b []byte) { _, _ = s.Write(b) }, "Add": (*Spool).Add} {
		synctest.Test(t, func(t *testing.T) {
			out, in := io.Pipe()
			s, began := spoolTo(in), time.Now()
			for i := range 1000 {
				write(s, line(i))
			}
			if took, want := time.Since(began), map[string]time.Duration{"Write": waitPerSecond, "Add": patience}[name]; took != want {
				t.Errorf("%s waited %v, want %v", name, took, want)
			}
			began = time.Now()
			if s.Flush(); time.Since(began) != patience {
				t.Errorf("Flush waited %v", time.Since(began))
			}
			go func() { s.Flush(); in.Close() }()
			var got []string
			for lines := bufio.NewScanner(out); lines.Scan(); {
				got = append(got, lines.Text()+"\n")
			}
			dropped := int(s.Dropped.Load())
			want := []string{string(line(0)), fmt.Sprintln("dropped", dropped)}
			for i := 1 + dropped; i < 1000; i++ {
				want = append(want, string(line(i)))
			}
			if dropped < 800 || !slices.Equal(got, want) {
				t.Errorf("%s dropped %d, and wrote %q", name, dropped, got)
			}
		})
	}
}

func TestALineIsOutWhenWriteReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		_, _ = spoolTo(slow(time.Millisecond, &out)).Write(line(1))
		if out.String() != string(line(1)) {
			t.Errorf("the stream has %q", out.String())
		}
	})
}

func TestASlowStreamTakesLittleOfWritesTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := spoolTo(slow(3*time.Millisecond, io.Discard)), time.Now()
		for i := range 100 {
			_, _ = s.Write(line(i))
		}
		if took := time.Since(began); took != waitPerSecond {
			t.Errorf("it waited %v", took)
		}
		s.Flush()
	})
}

func TestAddLosesNothingToASlowStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out, want strings.Builder
		s := spoolTo(slow(patience-1, &out))
		for i := range 1000 {
			s.Add(line(i))
			want.Write(line(i))
		}
		if s.Flush(); out.String() != want.String() {
			t.Errorf("%d lines were dropped", s.Dropped.Load())
		}
	})
}

func TestASlowStreamDoesNotHoldFlushForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := spoolTo(slow(time.Second, io.Discard))
		s.MaxBytes = 1 << 20
		for i := range 600 {
			s.Add(line(i))
		}
		began := time.Now()
		if s.Flush(); time.Since(began) != flushPatiences*patience {
			t.Errorf("it waited %v", time.Since(began))
		}
		s.Flush()
	})
}

func TestLinesWhoseWriteFailsAreCounted(t *testing.T) {
	var out strings.Builder
	fault := errors.New("no space")
	s := spoolTo(writerFunc(func(p []byte) (int, error) {
		if fault != nil {
			return 0, fault
		}
		return out.Write(p)
	}))
	s.Patience = time.Hour
	s.Add([]byte("one\ntwo\n"))
	s.Flush()
	fault = nil
	s.Add([]byte("three\n"))
	if s.Flush(); out.String() != "three\ndropped 2\n" {
		t.Errorf("the stream has %q", out.String())
	}
}
