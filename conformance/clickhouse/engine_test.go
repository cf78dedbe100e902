//go:build apps

package clickhouse

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// configuration says nothing about Keeper's extensions. Most of it makes up for the ways in which the embedded engine
// differs from a server: it has no UUID, so replicas would share the znode by which each guards its session, and it has
// only two threads for background tasks, on which a refresh waits for ever. The ports only tell replicas apart, and are
// never dialed.
const configuration = `<clickhouse>
	<zookeeper>%[2]s<sessions_path>/sessions-%[1]s</sessions_path>%[3]s</zookeeper>
	<macros><shard>one</shard><replica>%[1]s</replica></macros>
	<keeper_map_path_prefix>/maps</keeper_map_path_prefix>
	<tcp_port>%[5]d</tcp_port>
	<background_schedule_pool_size>32</background_schedule_pool_size>
	<send_crash_reports><enabled>false</enabled></send_crash_reports>
	<logger><console>true</console></logger>
	<log-level>debug</log-level>
	%[4]s
</clickhouse>`

type settings struct {
	client, server string // further elements of the configuration, inside <zookeeper> and beside it
	lts            bool   // runs the version of requirements-lts.txt, which cannot replicate
}

// An engine is one ClickHouse.
type engine struct {
	*harness.Process
	name string

	mu      sync.Mutex
	in      *json.Encoder
	results *os.File
	out     *json.Decoder
}

func startEngine(t *testing.T, name string, s settings, servers ...string) *engine {
	t.Helper()
	var nodes string
	for _, addr := range servers {
		host, port, err := net.SplitHostPort(addr)
		harness.Check(t, err)
		nodes += fmt.Sprintf("<node><host>%s</host><port>%s</port></node>", host, port)
	}
	dir := t.TempDir()
	config := filepath.Join(dir, "config.xml")
	text := fmt.Appendf(nil, configuration, name, nodes, s.client, s.server, harness.FreePort(t).Number)
	harness.Check(t, os.WriteFile(config, text, 0o644))

	python := filepath.Join(harness.Fetched(t, "clickhouse"), "bin", "python")
	cmd := exec.Command(python, "-B", "engine.py", filepath.Join(dir, "data"), config)
	cmd.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true") // Its S3 client must not leave this machine.
	if s.lts {
		cmd.Env = append(cmd.Env, "PYTHONPATH="+harness.Fetched(t, "clickhouse-lts"))
	} else {
		cmd.Args = append(cmd.Args, "--replicate")
	}
	statements, err := cmd.StdinPipe()
	harness.Check(t, err)
	results, stdout, err := os.Pipe()
	harness.Check(t, err)
	t.Cleanup(func() { results.Close() })
	cmd.Stdout = stdout
	p := harness.Run(t, cmd)
	harness.Check(t, stdout.Close())
	return &engine{Process: p, name: name, in: json.NewEncoder(statements), results: results, out: json.NewDecoder(results)}
}

// try returns a statement's rows, with tabs between the columns.
func (e *engine) try(statement string) (string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var result struct{ Rows, Error string }
	err := errors.Join(e.in.Encode(statement), e.results.SetReadDeadline(time.Now().Add(harness.Patience)))
	if err == nil {
		err = e.out.Decode(&result)
	}
	if errors.Is(err, io.EOF) {
		log := strings.TrimSpace(e.Log())
		err = fmt.Errorf("the engine has exited: %s", log[strings.LastIndexByte(log, '\n')+1:])
	}
	if err == nil && result.Error != "" {
		err = errors.New(result.Error)
	}
	if err != nil {
		return "", fmt.Errorf("replica %s: %s: %w", e.name, statement, err)
	}
	return result.Rows, nil
}

// run runs statements that must succeed, and returns the rows of the last.
func (e *engine) run(t *testing.T, statements ...string) (rows string) {
	t.Helper()
	for _, statement := range statements {
		var err error
		rows, err = e.try(statement)
		harness.Check(t, err)
	}
	return rows
}

func (e *engine) want(t *testing.T, query, rows string) {
	t.Helper()
	harness.Equal(t, "replica "+e.name+": "+query, e.run(t, query), rows)
}

func (e *engine) await(t *testing.T, query, rows string) {
	t.Helper()
	harness.Eventually(t, "replica "+e.name+": "+query, func() string { return e.run(t, query) }, rows)
}

// refuses runs a statement that must fail, and returns the message.
func (e *engine) refuses(t *testing.T, statement string) string {
	t.Helper()
	_, err := e.try(statement)
	if err == nil {
		t.Fatalf("replica %s: %s has succeeded", e.name, statement)
	}
	return err.Error()
}

// sessions returns how many sessions the engine has opened.
func (e *engine) sessions(t *testing.T) string {
	t.Helper()
	return e.run(t, "SELECT value FROM system.events WHERE event = 'ZooKeeperInit'")
}

var featureLine = regexp.MustCompile(`Keeper feature flag (\w+): enabled`)

// features returns the extensions that the engine has found for its latest session, as its log names them.
func (e *engine) features() (names []string) {
	log := e.Log()
	for _, match := range featureLine.FindAllStringSubmatch(log[max(0, strings.LastIndex(log, "Connected to ZooKeeper")):], -1) {
		names = append(names, match[1])
	}
	return slices.Sorted(slices.Values(names))
}

// allFeatures is what ZabKeeper offers by default.
var allFeatures = []string{
	"CHECK_NOT_EXISTS", "CHECK_STAT", "CREATE_CONTAINER", "CREATE_IF_NOT_EXISTS", "CREATE_WITH_STATS", "FILTERED_LIST",
	"GET_CHILDREN_RECURSIVE", "LIST_WITH_STAT_AND_DATA", "MAX_REQUEST_SIZE", "MULTI_READ", "MULTI_WATCHES",
	"PERSISTENT_WATCHES", "REMOVE_RECURSIVE", "TRY_REMOVE",
}
