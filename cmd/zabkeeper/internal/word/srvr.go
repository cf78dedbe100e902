package word

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// Srvr is the answer to srvr, the one word that every whitelist allows.
type Srvr struct {
	Implementation string // ZabKeeper or Apache
	Version        string // The version of that implementation.
	Mode           string
	Zxid           proto.Zxid
	Connections    int // It does not count the connection that asked.
	Latency        Latency
}

// Latency is the latency of requests, in milliseconds.
type Latency struct {
	Min float64 `json:"min"`
	Avg float64 `json:"avg"`
	Max float64 `json:"max"`
}

// These patterns admit no control characters, so a server's answer cannot act on the terminal.
var (
	versionText = regexp.MustCompile(`^([\d.]+)(?:-zabkeeper-([\w.-]+))?`)
	modeText    = regexp.MustCompile(`^[a-z-]+$`)
)

// ParseSrvr reads the answer to srvr.
func ParseSrvr(answer string) (Srvr, error) {
	fields := Fields(answer, ": ")
	version := versionText.FindStringSubmatch(fields["Zookeeper version"])
	zxid, zxidErr := strconv.ParseUint(strings.TrimPrefix(fields["Zxid"], "0x"), 16, 64)
	connections, countErr := strconv.Atoi(fields["Connections"])
	s := Srvr{Implementation: "Apache", Mode: fields["Mode"], Zxid: proto.Zxid(zxid), Connections: max(connections-1, 0)}
	_, latencyErr := fmt.Sscanf(fields["Latency min/avg/max"], "%f/%f/%f", &s.Latency.Min, &s.Latency.Avg, &s.Latency.Max)
	if version == nil || !modeText.MatchString(s.Mode) || errors.Join(zxidErr, countErr, latencyErr) != nil {
		return Srvr{}, fmt.Errorf("the answer to srvr is not a ZooKeeper server's: %.30q", answer)
	}
	s.Version = version[1]
	if version[2] != "" {
		s.Implementation, s.Version = "ZabKeeper", version[2]
	}
	return s, nil
}

// Local returns the address at which this machine reaches a server that listens on addr.
func Local(addr string) string {
	if host, port, _ := net.SplitHostPort(addr); net.ParseIP(host).IsUnspecified() {
		return net.JoinHostPort("localhost", port)
	}
	return addr
}
