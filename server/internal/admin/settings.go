package admin

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

// This file shows what the server was started with.

// A setting is one line of conf. Its field is its name in the JSON answer, or is empty if that leaves
// it out.
type setting struct {
	key, field string
	value      any
}

func portOf(addr string) int {
	if a, err := netip.ParseAddrPort(addr); err == nil {
		return int(a.Port())
	}
	return -1
}

func (r *Reporter) settings(status *metrics.Status) []setting {
	c, id := r.Config, int64(0)
	if status.Ensemble {
		id = int64(c.ID)
	}
	dataDir, logDir := r.directories()
	dataBytes, logBytes := r.diskUse()
	return []setting{
		{"clientPort", "client_port", portOf(r.Port.Addr())},
		{"secureClientPort", "", portOf(r.Port.SecureAddr())},
		{"dataDir", "data_dir", dataDir},
		{"dataDirSize", "", dataBytes},
		{"dataLogDir", "data_log_dir", logDir},
		{"dataLogSize", "", logBytes},
		{"tickTime", "tick_time", c.TickTime.Milliseconds()},
		{"maxClientCnxns", "max_client_cnxns", c.Client.MaxClientCnxns},
		{"minSessionTimeout", "min_session_timeout", c.Session.MinTimeout.Milliseconds()},
		{"maxSessionTimeout", "max_session_timeout", c.Session.MaxTimeout.Milliseconds()},
		{"clientPortListenBacklog", "client_port_listen_backlog", cmp.Or(c.Client.Backlog, -1)},
		{"serverId", "server_id", id},
	}
}

// conf must keep to Apache's lines, and each must have a value, or Solr's status page reports an
// error.
func (r *Reporter) conf(status *metrics.Status) string {
	var b strings.Builder
	for _, s := range r.settings(status) {
		fmt.Fprintf(&b, "%s=%v\n", s.key, s.value)
	}
	if !status.Ensemble {
		return b.String()
	}
	self, peerType := r.self(status), 0
	if self.Observer {
		peerType = 1
	}
	var electionPorts, quorumPorts []string
	for _, a := range self.Addresses {
		electionPorts, quorumPorts = append(electionPorts, strconv.Itoa(a.ElectionPort)), append(quorumPorts, strconv.Itoa(a.QuorumPort))
	}
	fmt.Fprintf(&b, "initLimit=%d\nsyncLimit=%d\nelectionAlg=3\n", r.Config.Ensemble.InitLimit, r.Config.Ensemble.SyncLimit)
	fmt.Fprintf(&b, "electionPort=%s\nquorumPort=%s\n", strings.Join(electionPorts, "|"), strings.Join(quorumPorts, "|"))
	fmt.Fprintf(&b, "peerType=%d\n", peerType)
	if !readOnly(status) {
		fmt.Fprintf(&b, "membership: \n%v", status.Membership)
	}
	return b.String()
}

func (c *call) configuration() (object, error) {
	fields := object{}
	for _, s := range c.settings(&c.status) {
		if s.field != "" {
			fields[s.field] = s.value
		}
	}
	return fields, nil
}

func (c *call) initialConfiguration() (object, error) {
	if c.status.Ensemble || c.Config.Text == "" { // Apache's ZooKeeperServerMain passes the text on, and a member's server never gets it.
		return object{"initial_configuration": nil}, nil
	}
	return object{"initial_configuration": c.Config.Text}, nil
}

func (*Reporter) envi(*metrics.Status) string {
	var b strings.Builder
	b.WriteString("Environment:\n")
	for _, entry := range environment() {
		fmt.Fprintf(&b, "%s=%s\n", entry[0], entry[1])
	}
	return b.String()
}

func (*call) environment() (object, error) {
	fields := object{}
	for _, entry := range environment() {
		fields[entry[0]] = entry[1]
	}
	return fields, nil
}

func (c *call) systemProperties() (object, error) {
	fields, err := c.environment()
	for key, value := range c.Config.Properties {
		fields[key] = value
	}
	return fields, err
}

// mask returns the trace mask. It is kept for scripts that set it, but nothing is traced.
func (r *Reporter) mask() int64 {
	if mask := r.traceMask.Load(); mask != nil {
		return *mask
	}
	return 306 // the default of Apache's ZooTrace
}

func (r *Reporter) gtmk(*metrics.Status) string { return strconv.FormatInt(r.mask(), 10) }

func (c *call) getTraceMask() (object, error) { return object{"tracemask": c.mask()}, nil }

func (c *call) setTraceMask() (object, error) {
	const wanted = "setTraceMask requires long traceMask argument"
	query := c.req.URL.Query()
	mask, err := strconv.ParseInt(query.Get("traceMask"), 10, 64)
	switch {
	case !query.Has("traceMask"):
		return nil, errors.New(wanted)
	case err != nil:
		return nil, errors.New(wanted + ", got " + query.Get("traceMask"))
	}
	c.traceMask.Store(&mask)
	return object{"tracemask": mask}, nil
}
