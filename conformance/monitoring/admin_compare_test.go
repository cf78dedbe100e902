//go:build conformance

package monitoring

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// This file lists what may differ between ZabKeeper's answers and Apache's. Everything else must be
// equal.

func pattern(alternatives string) *regexp.Regexp {
	return regexp.MustCompile(`(^|[./_])(` + strings.Join(strings.Fields(alternatives), "|") + `)$`)
}

// The parts of a word's answer that depend on the moment or on the build.
var volatileText = []struct {
	*regexp.Regexp
	with string
}{
	{regexp.MustCompile(`3\.9\.5-[A-Za-z0-9.-]+, built on \d{4}-\d\d-\d\d \d\d:\d\d UTC`), "VERSION"},
	{regexp.MustCompile(`min/avg/max: \d+/\d+\.\d{1,4}/\d+`), "LATENCY"},
	{regexp.MustCompile(`/127\.0\.0\.1:\d+\[`), "CLIENT["},
	{regexp.MustCompile(`(est=|lresp=|lat=|DirSize=|LogSize=|dir_size: )\d+`), "${1}N"},
	{regexp.MustCompile(`(?m)^([0-9a-f]+): -?\d+$`), "$1: DIGEST"},
	{regexp.MustCompile(`(?m)^\d+ expire at \w{3} \w{3} \d\d \d\d:\d\d:\d\d \S+ \d{4}:\n`), ""},
	{regexp.MustCompile(`Sets \(\d+\)`), "Sets (N)"},
	{regexp.MustCompile(`(?s)(Connections dump:\n).*`), "$1"},
}

var (
	// Fields of which only the type is compared.
	volatile = pattern(`version uptime established timestamp digest last_response_time remote_socket_address \w*dir_size
		(last|min|avg|max)_latency \w+_file_descriptor_count os\.\w+ os\.memory\.\w+ host\.name
		(min|avg|max|sum|p\d+)_\w*(latency|time) \w+_(fsynctime|qp_time_ms|qp_size|batch_size|queue_size)
		observers/0/(packets_\w+|queued_\w+)`)

	// Fields that only Apache has.
	leftOut = pattern(strings.Join([]string{
		// The JVM's system properties.
		`(java|sun|jdk|jetty|file|line|path|native|org|zookeeper\.server)\.[\w.]+ user\.(language|timezone) jvm_pause_time_ms`,
		// Jackson's view of an address, for which Apache probes the network.
		`_?address/(\w*reachable\w*|wildcard_addresses|one|empty)(/0)?`,
		// Apache's queues and threads.
		`\w*(prep|commit|sync|proposal|final)_?proc\w* \w*_session_queue session_queues_drained close_session_prep_time
		\w*dead_watcher\w* outstanding_changes_\w+ request_commit_queued \w+_write_committed_time_ms socket_closing_time
		\w*learner_request_\w+ netty_\w+ request_throttle_queue_time_ms`,
		// Features that ZabKeeper does not have.
		`response_packet_\w+ connection_(drop_probability|token_deficit) throttled_ops tls_handshake_exceeded`,
	}, " "))

	// Fields that only ZabKeeper has.
	added = pattern(`\w*zabkeeper_\w+ go\.version bytes_(received|sent) host\.name os\.memory\.\w+ zookeeper\.version
		\d_ack_latency quorum_size`)  // Apache times one ACK in a thousand, and has no quorum_size in read-only mode.
)

// fields parses an answer into its fields.
func fields(t *testing.T, question, answer string) map[string]any {
	found := map[string]any{}
	switch {
	case strings.Contains(question, " /"):
		var value any
		decoder := json.NewDecoder(strings.NewReader(answer))
		if decoder.UseNumber(); decoder.Decode(&value) != nil {
			return map[string]any{"text": answer}
		}
		flatten(found, "", value)
	case strings.HasPrefix(answer, "zk_version\t"):
		for line := range strings.Lines(answer) {
			parts := regexp.MustCompile(`^zk_(\w+)\t([^\t\n]+)\n$`).FindStringSubmatch(line)
			if parts == nil || found[parts[1]] != nil {
				t.Fatalf("%s has the line %q", question, line)
			}
			found[parts[1]] = parts[2]
			if json.Valid([]byte(parts[2])) {
				found[parts[1]] = json.Number(parts[2])
			}
		}
	case strings.HasPrefix(answer, "Environment:\n"):
		for line := range strings.Lines(answer) {
			key, value, _ := strings.Cut(line, "=")
			found[key] = value
		}
	default:
		for _, v := range volatileText {
			answer = v.ReplaceAllString(answer, v.with)
		}
		found["text"] = sortItems(answer)
	}
	return found
}

// sortItems sorts the connections, sessions and paths that Apache lists in the
// order of a hash table. An indented line is joined to its heading.
func sortItems(text string) string {
	lines, heading, start := strings.SplitAfter(text, "\n"), "", 0
	item := regexp.MustCompile(`^(\t|0x|/| CLIENT)`)
	for i, line := range lines {
		if strings.HasPrefix(line, "\t") {
			lines[i] = heading + line
		} else {
			heading = line
		}
		if !item.MatchString(line) {
			slices.Sort(lines[start:i])
			start = i + 1
		}
	}
	return strings.Join(lines, "")
}

func sortKey(value any) string {
	if connection, ok := value.(map[string]any); ok {
		return fmt.Sprint(connection["packets_received"])
	}
	return fmt.Sprint(value)
}

func flatten(into map[string]any, path string, value any) {
	switch v := value.(type) {
	case map[string]any:
		into[path] = "an object"
		var expiring []any
		for key, part := range v {
			if list, ok := part.([]any); ok && strings.HasSuffix(path, "/expiry_time_to_session_ids") && json.Valid([]byte(key)) {
				expiring = append(expiring, list...)
			} else {
				flatten(into, path+"/"+key, part)
			}
		}
		if len(expiring) > 0 {
			flatten(into, path+"/TIME", expiring)
		}
	case []any:
		into[path] = fmt.Sprintf("a list of %d", len(v))
		slices.SortFunc(v, func(a, b any) int { return strings.Compare(sortKey(a), sortKey(b)) })
		for i, part := range v {
			flatten(into, fmt.Sprint(path, "/", i), part)
		}
	default:
		into[path] = value
	}
}

// shape returns the type of a value. It tells a fraction from a whole number, because metrics
// collectors do.
func shape(value any) string {
	if n, ok := value.(json.Number); ok && strings.Contains(string(n), ".") {
		return "a fraction"
	}
	return fmt.Sprintf("a %T", value)
}

func compare(t *testing.T, ours, apache *survey) {
	equal, alike := 0, 0
	for _, question := range slices.Sorted(maps.Keys(apache.answers)) {
		got, want := fields(t, question, ours.answers[question]), fields(t, question, apache.answers[question])
		if name, ok := strings.CutPrefix(question, "no quorum /"); ok && (name == "mntr" || name == "monitor") {
			// Apache fails with the status 500 here. ZabKeeper must answer as Apache does for any
			// other command.
			want = fields(t, question, strings.Replace(apache.answers["no quorum /srvr"], "srvr", name, 1))
		}
		for _, key := range slices.Sorted(maps.Keys(want)) {
			value, has := got[key]
			switch {
			case !has && leftOut.MatchString(key):
			case !has:
				t.Errorf("%s: no %s, which Apache has as %v", question, key, want[key])
			case volatile.MatchString(key) && shape(value) == shape(want[key]):
				alike++
			case value == want[key]:
				equal++
			default:
				t.Errorf("%s: %s is %#v, and in Apache %#v", question, key, value, want[key])
			}
		}
		for key := range got {
			if _, has := want[key]; !has && !added.MatchString(key) {
				t.Errorf("%s: Apache has no %s", question, key)
			}
		}
	}
	if t.Logf("%d answers: %d fields are equal, and %d have the same type", len(apache.answers), equal, alike); equal < 5*len(apache.answers) {
		t.Error("that is too few")
	}
}
