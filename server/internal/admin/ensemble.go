package admin

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file shows the ensemble.

// inQuorum reports whether the server is a serving member of a quorum. It is false in read-only mode,
// because Apache's ReadOnlyZooKeeperServer answers as if it were standalone.
func inQuorum(status *metrics.Status) bool {
	return status.Ensemble && status.Mode != "" && !readOnly(status)
}

// self returns this server's line of the membership. A server that has been removed still has its
// ports, so it gets the line that it started with.
func (r *Reporter) self(status *metrics.Status) quorum.Server {
	self, ok := status.Membership.Server(r.Config.ID)
	if !ok {
		self, ok = r.Config.Membership.Server(r.Config.ID)
	}
	if !ok {
		return r.Config.Ensemble.Outsider
	}
	return self
}

func hosts(s quorum.Server) (hosts []string) {
	for _, a := range s.Addresses {
		hosts = append(hosts, a.Host)
	}
	return hosts
}

func (c *call) leader() (object, error) {
	if !inQuorum(&c.status) {
		return nil, errors.New("server is not initialized")
	}
	leader, _ := c.status.Membership.Server(c.status.Peer.Leader)
	return object{
		"is_leader": c.status.Mode == "leader", "leader_id": c.status.Peer.Leader, "leader_ip": strings.Join(hosts(leader), "|"),
	}, nil
}

// addresses describes a server's addresses. It leaves out the fields for which Apache's
// MultipleAddresses probes the network.
func addresses(s quorum.Server, all []string) object {
	var ports []int
	for _, address := range all {
		port, _ := strconv.Atoi(address[strings.LastIndexByte(address, ':')+1:])
		ports = append(ports, port)
	}
	return object{"all_addresses": all, "all_ports": ports, "all_host_strings": hosts(s)}
}

func (c *call) zabState() (object, error) {
	if !inQuorum(&c.status) {
		return object{"voting": false, "zabstate": ""}, nil
	}
	self, zxid := c.self(&c.status), c.status.Zxid
	fields := object{
		"myid": c.Config.ID, "is_leader": c.status.Mode == "leader", "voting": c.status.Membership.IsVoter(c.Config.ID),
		"quorum_address": addresses(self, self.QuorumAddresses()), "election_address": addresses(self, self.ElectionAddresses()),
		"client_address": nil, "zabstate": "broadcast",
		"last_zxid": zxid.String(), "zab_epoch": zxid.Epoch(), "zab_counter": zxid.Counter(),
	}
	if address := self.ClientAddress(); address != "" {
		fields["client_address"] = address
	}
	return fields, nil
}

func serverLine(s quorum.Server) object {
	kind := "participant"
	if s.Observer {
		kind = "observer"
	}
	return object{
		"server_addresses": s.QuorumAddresses(), "election_addresses": s.ElectionAddresses(),
		"client_address": s.ClientAddress(), "learner_type": kind,
	}
}

func (c *call) votingView() (object, error) {
	view := map[quorum.ServerID]object{}
	for _, s := range c.status.Membership.Servers() {
		if inQuorum(&c.status) && !s.Observer {
			view[s.ID] = serverLine(s)
		}
	}
	return object{"current_config": view}, nil
}

// members is ZabKeeper's own command. It shows each member as this server knows it, with or without a
// quorum. Only a leader knows the state of them all.
func (c *call) members() (object, error) {
	status, members := &c.status, []object{}
	for _, s := range status.Membership.Servers() {
		m := serverLine(s)
		m["id"], m["role"], m["zxid"], m["lag"] = s.ID, c.roleOf(s), nil, nil
		if l, ok := c.learner(s.ID); ok && !l.Observer {
			m["zxid"], m["lag"] = l.Acked.String(), l.Lag
		} else if s.ID == c.Config.ID {
			m["zxid"] = status.Zxid.String()
		}
		if status.Ensemble {
			members = append(members, m)
		}
	}
	return object{
		"myid": c.Config.ID, "role": status.Role(), "serving": status.Mode != "", "damaged": status.Peer.Damaged,
		"zxid": status.Zxid.String(), "config_version": status.Membership.Version().String(), "members": members,
	}, nil
}

func (c *call) learner(id quorum.ServerID) (l zab.LearnerStatus, ok bool) {
	if i := slices.IndexFunc(c.status.Learners, func(l zab.LearnerStatus) bool { return l.ID == id }); i >= 0 {
		return c.status.Learners[i], true
	}
	return l, false
}

func (c *call) roleOf(s quorum.Server) string {
	switch l, connected := c.learner(s.ID); {
	case s.ID == c.Config.ID:
		return c.status.Role()
	case connected && !l.Synced:
		return "syncing"
	case connected && l.Observer:
		return "observer"
	case connected:
		return "follower"
	case c.status.Peer.Role >= zab.Leading && c.status.Peer.Leader == s.ID:
		return "leader"
	case c.status.Peer.Role == zab.Leading && (!s.Observer || !c.status.ObserverMaster):
		return "absent"
	}
	return "unknown"
}

func (c *call) observerTraffic(reset bool) ([]object, error) {
	return onReplica(c.Reporter, func() []object {
		observers := []object{}
		for _, l := range c.status.Learners {
			if !l.Observer || !l.Synced {
				continue
			}
			if t, open := c.Server.Traffic(l.Link, reset); open {
				observers = append(observers, object{
					"sid": l.ID, "remote_socket_address": "/" + t.Address, "established": t.Established.UnixMilli(),
					"queued_packets": t.QueuedPackets, "queued_packets_size": t.QueuedBytes, "last_zxid": t.LastZxid,
					"packets_received": t.Received, "packets_sent": t.Sent, "requests": t.Requests,
				})
			}
		}
		return observers
	})
}

func (c *call) observers() (object, error) {
	observers, err := c.observerTraffic(false)
	return object{"synced_observers": len(observers), "observers": observers}, err
}

func (c *call) resetObservers() (object, error) {
	_, err := c.observerTraffic(true)
	return nil, err
}
