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

// Word implements cnxn.Options.Word. Any first four bytes that are not a known word are the length of
// a frame.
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
	if w.needs&needsListingLock != 0 {
		r.listing.Lock()
		defer r.listing.Unlock()
	}
	switch status := r.Status(); {
	case w.needs&needsQuorum == 0 || status.Mode != "":
		return w.answer(r, &status)
	case name == "hash":
		return strings.TrimSpace(notServing) // Apache's DigestCommand prints no newline here.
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

// decimal prints an average as Apache's AvgMinMaxCounter gives it: with a decimal point, and at most
// four places.
func decimal(v float64) string {
	v = math.Round(v*1e4) / 1e4
	if v == math.Trunc(v) {
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return strconv.FormatFloat(v, 'f', -1, 64)
}

// oneLine quotes text that contains a control character, so that a client cannot forge a line of an
// answer. A watch can be set on any string, not just a valid path.
func oneLine(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}
