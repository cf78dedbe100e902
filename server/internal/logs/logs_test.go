package logs

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
)

func TestALineReachesTheGivenLoggerWithThatLoggersFields(t *testing.T) {
	var direct, through strings.Builder
	for _, log := range []zerolog.Logger{
		zerolog.New(&direct).With().Str("app", "x").Logger(), New(zerolog.New(&through).With().Str("app", "x").Logger(), "").Logger(),
	} {
		log.Warn().Uint64("digest", 1<<63+1).Ints64("ids", []int64{1, 2}).Err(errors.New("<a>\n")).Msg("é \"b\"")
		_, _ = log.Write([]byte("no level\n"))
	}
	if direct.String() != through.String() {
		t.Errorf("\n got %swant %s", &through, &direct)
	}
}

func TestLevels(t *testing.T) {
	var out strings.Builder
	written := func(l *Log) string {
		out.Reset()
		log := l.Logger()
		sampled := log.Sample(&zerolog.BasicSampler{N: 1})
		for _, level := range []zerolog.Level{zerolog.DebugLevel, zerolog.InfoLevel, zerolog.WarnLevel, zerolog.ErrorLevel} {
			sampled.WithLevel(level).Send()
		}
		return strings.NewReplacer(`{"level":"`, "", "\"}\n", " ").Replace(out.String())
	}
	expect := func(l *Log, want string) {
		t.Helper()
		if got := written(l); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	base := zerolog.New(&out)
	l, other := New(base, ""), New(base, "")
	expect(l, "info warn error ")
	l.Set(zerolog.ErrorLevel, 0)
	expect(l, "error ")
	expect(other, "info warn error ")
	l.Set(zerolog.DebugLevel, time.Hour)
	expect(l, "debug info warn error ")
	if levels := l.Levels(); levels.At(time.Now().Add(2*time.Hour)) != zerolog.ErrorLevel {
		t.Errorf("the level does not go back: %+v", levels)
	}
	l.SetDefault("warn")
	expect(l, "warn error ")

	expect(New(base.Level(zerolog.WarnLevel), ""), "warn error ")
	expect(New(base.Level(zerolog.WarnLevel), "debug"), "debug info warn error ")
	expect(New(base.Level(zerolog.Disabled), "debug"), "")
}

func TestADebugLineThatIsOffAllocatesNothing(t *testing.T) {
	log := New(zerolog.Nop(), "").Logger()
	if line := log.Debug(); line != nil || testing.AllocsPerRun(10, func() { log.Debug().Msg("x") }) > 0 { //nolint:zerologlint // The line is only looked at.
		t.Error("the line is built")
	}
}

func TestAFloodFromClientsIsBoundedAndLeavesTheServersLines(t *testing.T) {
	l := New(zerolog.Nop(), "error")
	log := l.Logger()
	log.Info().Msg("serving")
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 100 {
				log.Warn().Str("client", "10.0.0.1:1").Str("long", strings.Repeat("x", 4000)).Send()
			}
			l.Set(zerolog.WarnLevel, 0)
		})
	}
	writers.Wait()
	if kept := l.recent.clients.bytes; kept > ringBytes || kept < ringBytes/2 || !strings.Contains(string(l.Redacted(nil)), "serving") {
		t.Errorf("%d bytes about clients are kept, or the first line is gone", kept)
	}
}

func TestEachMessageHasAReserveBeyondTheLimit(t *testing.T) {
	var out strings.Builder
	log := Limited(New(zerolog.New(&out), "").Logger(), 2, 1, time.Hour)
	for range 5 {
		log.Debug().Msg("serving")
		log.Warn().Msg("late")
	}
	log.Info().Msg("serving")
	if got := out.String(); strings.Count(got, "late") != 3 || strings.Count(got, "serving") != 1 {
		t.Errorf("want three warnings and the line after them, got:\n%s", got)
	}
}

func TestRedaction(t *testing.T) {
	for line, want := range map[string]string{
		`{"client":"10.0.0.1:55","session":"0x1a","n":[1,2]}`:                     `"client":"address-1:55","session":"session-1","n":[1,2]`,
		`{"from":"[fe80::1]:55","to":"0x100000002","address":"10.0.0.1:2888"}`:    `"from":"[address-1]:55","to":"0x100000002","address":"10.0.0.1:2888"`,
		`{"session":"0x1a","detail":"a write of session 0x1a, at 0x2b"}`:          `"session":"session-1","detail":"a write of session-1, at 0x2b"`,
		`{"path":"/secret","new_field":"alice","names":["alice"]}`:                `"path":"********","new_field":"********","names":"********"`,
		`{"error":"znode \"/a \\\" b\": read tcp 10.0.0.1:1->10.9.9.9:2: reset"}`: `"error":"znode ********: read tcp 10.0.0.1:1->address-1:2: reset"`,
		`{"message":"closing a connection: SASL: no ticket for alice@REALM"}`:     `"message":"closing a connection: SASL: ********"`,
		`{"message":"http: TLS handshake error from 10.9.9.9:1: tls: bad bob"}`:   `"message":"http: TLS handshake error from address-1:1: tls: ********"`,
		`{"client":"10.9.9.9:1","error":"alice@REALM is unknown"}`:                `"client":"address-1:1","error":"********"`,
		`{"client":"10.9.9.9:1","error":"TLS: bob.example.com is not valid"}`:     `"client":"address-1:1","error":"TLS: ********"`,
		`{"client":"::1","error":"malformed frame: negative length -1"}`:          `"client":"address-1","error":"malformed frame: negative length -1"`,
		`{"message":"at 12:30:45, 2001:db8::7: gone"}`:                            `"message":"at 12:30:45, address-1: gone"`,
	} {
		l := New(zerolog.Nop(), "")
		l.take(zerolog.WarnLevel, []byte(line), false)
		if _, got, _ := strings.Cut(string(l.Redacted([]string{"10.0.0.1"})), `Z",`); got != want+"}\n" {
			t.Errorf("%s\n got %swant %s", line, got, want)
		}
	}
}
