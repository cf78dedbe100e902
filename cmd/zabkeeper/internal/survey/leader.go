package survey

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
)

// TransferURL returns the URL of the leader's transfer_leader. The membership has no admin ports, so it is made
// of the host on which the leader was reached and the port that the leader names. With secure, it is https.
func (r *Report) TransferURL(secure bool) (*url.URL, error) {
	m, err := r.leader()
	if err != nil {
		return nil, err
	}
	port, told := m.own["admin_port"]
	switch tls := m.own["admin_tls"]; {
	case !told:
		return nil, fmt.Errorf("the leader, %s, is Apache or an older ZabKeeper, and cannot hand over; restart it to have an election", m.Address)
	case port == "":
		return nil, fmt.Errorf("the leader, %s, has no admin server; it needs admin.enableServer=true", m.Address)
	case secure && tls == "off":
		return nil, fmt.Errorf("the admin server of the leader, %s, has no TLS; to call it all the same, give --admin without --tls", m.Address)
	case tls == "required":
		secure = true
	}
	host, _, _ := net.SplitHostPort(m.Address)
	u := &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port), Path: m.own["admin_path"] + "/transfer_leader"}
	if secure {
		u.Scheme = "https"
	}
	return u, nil
}

// LacksMembership reports whether no leader was found, and no member has told of the others.
func (r *Report) LacksMembership() bool {
	_, err := r.leader()
	return err != nil && !slices.ContainsFunc(r.Members, func(m *Member) bool { return m.ID != nil })
}

func (r *Report) leader() (*Member, error) {
	var leaders []*Member
	var failures []error
	for _, m := range r.Members {
		switch {
		case m.Role == standalone:
			return nil, fmt.Errorf("%s is a standalone server, and has nobody to hand over to", m.Address)
		case m.Role == leader, m.own["role"] == leader: // With leaderServes=no, srvr does not say so.
			leaders = append(leaders, m)
		case m.Error != "":
			failures = append(failures, fmt.Errorf("%s: %s", cmp.Or(m.Address, "a member"), m.Error))
		}
	}
	switch {
	case len(leaders) == 1:
		return leaders[0], nil
	case len(leaders) > 1:
		return nil, errors.New("several servers lead: the leader is changing, or they are not of one ensemble")
	case slices.ContainsFunc(r.Members, func(m *Member) bool { return m.Role != unreachable }):
		return nil, errors.Join(append([]error{errors.New("no leader was found; if there is one, add its address to the command")}, failures...)...)
	}
	return nil, client.Because(client.Unreachable, errors.Join(append([]error{errors.New("no server answers on its client port")}, failures...)...))
}
