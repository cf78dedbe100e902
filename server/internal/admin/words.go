package admin

import (
	"encoding/binary"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

const notServing = "This ZooKeeper instance is not currently serving requests\n"

// Word is cnxn.Options.Word. Anything that Apache does not know as a word is
// the length of a frame.
func (r *Reporter) Word(input []byte) (answer func() string, known bool) {
	name, argument := string(input[:4]), input[4:]
	w, known := words[name]
	switch {
	case !known:
		return nil, false
	case !r.Config.Whitelist.Allows(name) && name != safetyWord:
		return func() string { return name + " is not executed because it is not in the whitelist.\n" }, true
	case name == "stmk" && len(argument) < 8:
		return nil, true
	case name == "stmk":
		r.traceMask.Store(new(int64(binary.BigEndian.Uint64(argument))))
	}
	return func() string { return r.answer(name, w) }, true
}

func (r *Reporter) answer(name string, w word) string {
	if w.needs&needsTurn != 0 {
		r.listing.Lock()
		defer r.listing.Unlock()
	}
	switch status := r.Status(); {
	case w.needs&needsQuorum == 0 || status.Mode != "":
		return w.answer(r, &status)
	case name == "hash":
		return strings.TrimSpace(notServing) // So it is in Apache.
	}
	return notServing
}

func (*Reporter) ruok(*metrics.Status) string { return "imok" }

func readOnly(status *metrics.Status) bool { return status.Mode == "read-only" }

func (*Reporter) isro(status *metrics.Status) string {
	switch {
	case status.Mode == "":
		return "null"
	case readOnly(status):
		return "ro"
	}
	return "rw"
}

func (c *call) isReadOnly() (object, error) { return object{"read_only": readOnly(&c.status)}, nil }

// decimal prints an average as Apache does: with a point, to at most four places.
func decimal(v float64) string {
	if v = math.Round(v*1e4) / 1e4; v == math.Trunc(v) {
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return strconv.FormatFloat(v, 'f', -1, 64)
}

// oneLine keeps what a client chose from passing for a line of an answer. Any
// string can be watched.
func oneLine(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}
