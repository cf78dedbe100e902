package admin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

// This file shows requests and connections.

func (r *Reporter) srvr(status *metrics.Status) string { return r.overview(status, "") }

func (r *Reporter) stat(status *metrics.Status) string {
	return r.overview(status, "Clients:\n"+r.connectionLines(status, false))
}

// overview is the answer to srvr and stat. No line may be added to it, because tools parse it by
// position and by counting colons.
func (r *Reporter) overview(status *metrics.Status, clients string) string {
	var b strings.Builder
	served := r.Stats.Served()
	fmt.Fprintf(&b, "Zookeeper version: %s\n", fullVersion())
	if readOnly(status) {
		b.WriteString("READ-ONLY mode; serving only read-only clients\n")
	}
	b.WriteString(clients)
	fmt.Fprintf(&b, "Latency min/avg/max: %d/%s/%d\n", int64(served.Latency.Min), decimal(served.Latency.Average()), served.MaxLatency())
	fmt.Fprintf(&b, "Received: %d\nSent: %d\n", served.PacketsReceived, served.PacketsSent)
	fmt.Fprintf(&b, "Connections: %d\nOutstanding: %d\n", status.Connections, status.Outstanding)
	fmt.Fprintf(&b, "Zxid: %v\nMode: %s\nNode count: %d\n", status.Zxid, status.Mode, status.Counts.Znodes)
	if status.Mode == "leader" {
		last, least, most := served.Proposals.Get()
		fmt.Fprintf(&b, "Proposal sizes last/min/max: %d/%d/%d\n", last, least, most)
	}
	return b.String()
}

func bufferSizes(sizes metrics.Sizes) object {
	last, least, most := sizes.Get()
	return object{"last_buffer_size": last, "min_buffer_size": least, "max_buffer_size": most}
}

func (c *call) serverStats() (object, error) {
	s, served := c.Stats, c.Stats.Served()
	dataBytes, logBytes := c.diskUse()
	fields := object{
		"version": fullVersion(), "read_only": readOnly(&c.status), "node_count": c.status.Counts.Znodes,
		"client_response": bufferSizes(served.Replies),
		"server_stats": object{
			"server_state": c.status.Mode, "last_processed_zxid": c.status.Zxid, "uptime": c.status.Uptime.Milliseconds(),
			"packets_sent": served.PacketsSent, "packets_received": served.PacketsReceived,
			"min_latency": int64(served.Latency.Min), "max_latency": served.MaxLatency(),
			"avg_latency":           json.Number(decimal(served.Latency.Average())),
			"client_response_stats": bufferSizes(served.Replies),
			"outstanding_requests":  c.status.Outstanding, "num_alive_client_connections": c.status.Connections,
			"data_dir_size": dataBytes, "log_dir_size": logBytes,
			"fsync_threshold_exceed_count": s.SlowFsyncs.Load(), "auth_failed_count": s.AuthFailed.Load(),
			"non_mtlsremote_conn_count": s.PlainRemote.Load(), "non_mtlslocal_conn_count": s.PlainLocal.Load(), "provider_null": false,
		},
	}
	if c.status.Mode == "leader" {
		fields["proposal_stats"] = bufferSizes(served.Proposals)
	}
	return fields, nil
}

func (c *call) stats() (object, error) {
	fields, err := c.serverStats()
	c.addConnections(fields, "stat")
	return fields, err
}

func (c *call) connections() (object, error) {
	fields := object{}
	c.addConnections(fields, "cons")
	return fields, nil
}

// socketAddress spells an IPv6 address in full, as Java does.
func socketAddress(a netip.AddrPort) string {
	host := auth.Initial(a.Addr())[0].ID
	if a.Addr().Is6() {
		host = "[" + host + "]"
	}
	return fmt.Sprintf("%s:%d", host, a.Port())
}

// interestOps returns the mask of a Java SelectionKey, in which 1 means that the connection is being
// read.
func interestOps(c *metrics.Connection) int {
	if c.Reading {
		return 1
	}
	return 0
}

// wallClock returns the time of day at a reading of the server's monotonic clock.
func wallClock(status *metrics.Status, elapsed time.Duration) time.Time {
	return time.Now().Add(elapsed - status.Uptime)
}

// lastReply describes a connection's last reply. Before the first reply it returns the values that
// Apache's ServerCnxn starts with.
func lastReply(status *metrics.Status, c *metrics.Connection) (op string, xid, zxid, unixMs int64) {
	op, xid, zxid = cmp.Or(c.LastOp, "NA"), -1, -1
	if c.HasXid {
		xid = c.LastXid
	}
	if c.LastOp != "" {
		zxid, unixMs = int64(c.LastZxid), wallClock(status, c.LastResponse).UnixMilli()
	}
	return op, xid, zxid, unixMs
}

func (r *Reporter) cons(status *metrics.Status) string { return r.connectionLines(status, true) }

func (r *Reporter) connectionLines(status *metrics.Status, full bool) string {
	var b strings.Builder
	for _, c := range r.Port.Connections() {
		fmt.Fprintf(&b, " /%s[%d](queued=%d,recved=%d,sent=%d",
			socketAddress(c.Address), interestOps(&c), c.Outstanding, c.PacketsReceived, c.PacketsSent)
		if full && c.Session != 0 {
			op, xid, zxid, at := lastReply(status, &c)
			fmt.Fprintf(&b, ",sid=%v,lop=%s,est=%d,to=%d", c.Session, op, c.Established.UnixMilli(), c.Timeout.Milliseconds())
			if xid >= 0 {
				fmt.Fprintf(&b, ",lcxid=%#x", xid)
			}
			fmt.Fprintf(&b, ",lzxid=%#x,lresp=%d,llat=%d,minlat=%d,avglat=%d,maxlat=%d",
				uint64(zxid), at, int64(c.LastLatency), int64(c.Latency.Min), int64(c.Latency.Average()), int64(c.Latency.Max))
		}
		b.WriteString(")\n")
	}
	return b.String() + "\n"
}

// addConnections adds what that word shows of each connection. A hidden address keeps the form of one, for monitors
// that parse it.
func (c *call) addConnections(fields object, word string) {
	plain, secure, full, hides := []object{}, []object{}, word == "cons", !c.seesAddresses(word)
	for _, conn := range c.Port.Connections() {
		if hides {
			conn.Address = netip.AddrPortFrom(netip.IPv4Unspecified(), 0)
		}
		o := object{
			"remote_socket_address": socketAddress(conn.Address), "interest_ops": interestOps(&conn),
			"outstanding_requests": conn.Outstanding, "packets_received": conn.PacketsReceived, "packets_sent": conn.PacketsSent,
		}
		if conn.OnSecurePort {
			secure = append(secure, o)
		} else {
			plain = append(plain, o)
		}
		if !full {
			continue
		}
		o["session_id"], o["session_timeout"], o["established"] = conn.Session, conn.Timeout.Milliseconds(), conn.Established.UnixMilli()
		o["last_operation"], o["last_cxid"], o["last_zxid"], o["last_response_time"] = lastReply(&c.status, &conn)
		o["last_latency"], o["avg_latency"] = int64(conn.LastLatency), int64(conn.Latency.Average())
		o["min_latency"], o["max_latency"] = int64(conn.Latency.Min), int64(conn.Latency.Max)
		o["bytes_received"], o["bytes_sent"] = conn.BytesReceived, conn.BytesSent
	}
	fields["connections"], fields["secure_connections"] = plain, secure
	if hides {
		fields["hidden_addresses"] = "only an administrator sees them, unless " + word + " is in 4lw.commands.whitelist; call as " + becomeSuper
	}
}

// srst resets the statistics. As in Apache, the counters are not reset while Prometheus exports them.
func (r *Reporter) srst(*metrics.Status) string {
	r.Stats.Reset(r.Config.Metrics.Addr == "")
	return "Server stats reset.\n"
}

func (c *call) resetStats() (object, error) {
	c.srst(&c.status)
	return nil, nil
}

func (r *Reporter) crst(*metrics.Status) string {
	r.Port.ResetConnections()
	return "Connection stats reset.\n"
}

func (c *call) resetConnections() (object, error) {
	c.Port.ResetConnections()
	return nil, nil
}
