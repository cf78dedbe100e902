// Package logs stands between a server and the logger that it was given. It adds a level that can change while the server
// runs, and it remembers the recent lines.
package logs

import (
	"bytes"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

// A Log belongs to one server. Any goroutine may use it.
type Log struct {
	out    zerolog.Logger
	unset  zerolog.Level // The default level while no setting gives one.
	recent recent

	changing sync.Mutex
	levels   atomic.Pointer[Levels]
}

// Levels say which lines are written.
type Levels struct {
	Default zerolog.Level // What the settings give.
	Lasting zerolog.Level
	// Passing takes the place of Lasting before the time Until.
	Passing zerolog.Level
	Until   time.Time
}

// At returns the level that is in force at a time.
func (v *Levels) At(now time.Time) zerolog.Level {
	if now.Before(v.Until) {
		return v.Passing
	}
	return v.Lasting
}

// New returns a Log that writes to out. If setting names no level, it begins with the level of out, or with info if out
// has none. A logger that is disabled stays so.
func New(out zerolog.Logger, setting string) *Log {
	l := &Log{out: out, unset: zerolog.InfoLevel}
	if own := out.GetLevel(); own != zerolog.Disabled && own > zerolog.TraceLevel {
		l.out, l.unset = out.Level(zerolog.TraceLevel), own
	}
	l.SetDefault(setting)
	return l
}

// Logger returns the logger for the server's parts. Its debug lines cost nothing while they are off. That does not hold once
// a part has given it a sampler of its own, so such a part should write none.
func (l *Log) Logger() zerolog.Logger { return zerolog.New(entrance{l}).Sample(entrance{l}) }

// Levels returns the present levels.
func (l *Log) Levels() Levels { return *l.levels.Load() }

// SetDefault applies the setting, which may be empty. It undoes Set.
func (l *Log) SetDefault(setting string) {
	level, err := zerolog.ParseLevel(setting)
	if err != nil || setting == "" {
		level = l.unset
	}
	l.changing.Lock()
	defer l.changing.Unlock()
	l.levels.Store(&Levels{Default: level, Lasting: level})
}

// Set changes the level for so long, or with 0 until the next change.
func (l *Log) Set(level zerolog.Level, span time.Duration) {
	l.changing.Lock()
	next := l.Levels()
	if span > 0 {
		next.Passing, next.Until = level, time.Now().Add(span)
	} else {
		next.Lasting, next.Until = level, time.Time{}
	}
	l.levels.Store(&next)
	l.changing.Unlock()

	// This line is written at every level, since it explains why others are missing.
	var line bytes.Buffer
	note := zerolog.New(&line)
	note.Info().Stringer("to", level).Dur("for_ms", span).Msg("an administrator has changed the log level")
	l.take(zerolog.InfoLevel, line.Bytes(), true)
}

func (l *Log) writes(level zerolog.Level) bool { return level >= l.levels.Load().At(time.Now()) }

// entrance is the sampler and the writer of Log.Logger.
type entrance struct{ *Log }

// Sample lets info through at every level, because a bundle needs those lines even if the operator does not.
func (e entrance) Sample(level zerolog.Level) bool {
	return level >= zerolog.InfoLevel || e.writes(level)
}

func (e entrance) Write(line []byte) (int, error) { return e.WriteLevel(zerolog.NoLevel, line) }

func (e entrance) WriteLevel(level zerolog.Level, line []byte) (int, error) {
	if e.Sample(level) {
		e.take(level, line, e.writes(level))
	}
	return len(line), nil
}

// take remembers a line, and with write hands it on. It has to take the line apart for that: a logger does not reveal its
// writer, and may have fields and hooks of its own.
func (l *Log) take(level zerolog.Level, line []byte, write bool) {
	fields := parse(line)
	l.recent.add(level, line, fields)
	if !write {
		return
	}
	event, message := l.out.WithLevel(level), ""
	for _, f := range fields {
		switch f.name {
		case zerolog.LevelFieldName:
		case zerolog.MessageFieldName:
			_ = json.Unmarshal(f.value, &message) // A message is a string.
		default:
			event.RawJSON(f.name, f.value)
		}
	}
	event.Msg(message)
}

type field struct {
	name  string
	value json.RawMessage
}

// parse returns the fields of a line in their order.
func parse(line []byte) (fields []field) {
	d := json.NewDecoder(bytes.NewReader(line))
	_, _ = d.Token() // This is the opening brace.
	for d.More() {
		var f field
		token, _ := d.Token()
		name, isName := token.(string)
		if f.name = name; !isName || d.Decode(&f.value) != nil {
			break
		}
		fields = append(fields, f)
	}
	return fields
}
