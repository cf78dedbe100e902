package admin

import (
	"fmt"
	"math"
	"os"
	"os/user"
	"runtime"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

const notServing = "This ZooKeeper instance is not currently serving requests\n"

// Word answers a four-letter word. Anything that Apache does not know as one
// is the length of a frame.
func (r *Reporter) Word(word string) (answer string, known bool) {
	var run func(metrics.Status) string
	switch word {
	case "ruok":
		run = func(metrics.Status) string { return "imok" }
	case "envi":
		run = func(metrics.Status) string { return envi() }
	case "isro":
		run = isro
	case "srvr":
		run = r.srvr
	case "mntr":
		run = r.mntr
	case "conf", "cons", "crst", "dirs", "dump", "gtmk", "hash", "srst", "stat", "stmk", "wchc", "wchp", "wchs":
		run = func(metrics.Status) string { return word + " is not supported by this version of ZabKeeper.\n" }
	default:
		return "", false
	}
	if !r.Config.Whitelist.Allows(word) {
		return word + " is not executed because it is not in the whitelist.\n", true
	}
	return run(r.Status()), true
}

func isro(status metrics.Status) string {
	switch status.Mode {
	case "":
		return "null"
	case "read-only":
		return "ro"
	}
	return "rw"
}

// srvr is parsed by position and by counting colons, so it takes no new lines.
func (r *Reporter) srvr(status metrics.Status) string {
	if status.Mode == "" {
		return notServing
	}
	var b strings.Builder
	latency := r.Stats.Latency.Totals()
	fmt.Fprintf(&b, "Zookeeper version: %s\n", fullVersion())
	if isro(status) == "ro" {
		b.WriteString("READ-ONLY mode; serving only read-only clients\n")
	}
	fmt.Fprintf(&b, "Latency min/avg/max: %d/%s/%d\n", int64(latency.Min), decimal(latency.Average()), int64(latency.Max))
	fmt.Fprintf(&b, "Received: %d\nSent: %d\n", r.Stats.PacketsReceived.Load(), r.Stats.PacketsSent.Load())
	fmt.Fprintf(&b, "Connections: %d\nOutstanding: %d\n", r.Stats.Connections.Load(), r.Stats.Outstanding.Load())
	fmt.Fprintf(&b, "Zxid: %v\nMode: %s\nNode count: %d\n", status.Zxid, status.Mode, status.Counts.Znodes)
	return b.String()
}

// decimal prints an average as Apache does: with a point, to at most four places.
func decimal(v float64) string {
	if v = math.Round(v*1e4) / 1e4; v == math.Trunc(v) {
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return strconv.FormatFloat(v, 'f', -1, 64)
}

func envi() string {
	// What cannot be found out stays empty.
	host, _ := os.Hostname()
	dir, _ := os.Getwd()
	account, err := user.Current()
	if err != nil {
		account = &user.User{}
	}
	var b strings.Builder
	b.WriteString("Environment:\n")
	for _, entry := range [][2]string{
		{"zookeeper.version", fullVersion()}, {"host.name", host}, {"go.version", runtime.Version()},
		{"os.name", kernel().name}, {"os.arch", runtime.GOARCH}, {"os.version", kernel().release},
		{"user.name", account.Username}, {"user.home", account.HomeDir}, {"user.dir", dir},
	} {
		fmt.Fprintf(&b, "%s=%s\n", entry[0], entry[1])
	}
	return b.String()
}
