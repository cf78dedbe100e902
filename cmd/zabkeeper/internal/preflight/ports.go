package preflight

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/server/config"
)

const patience = 3 * time.Second

// A port is a port that the server would listen on.
type port struct {
	name, addr string
	peer       bool
	page, sign string // If a ZooKeeper server holds the port, its HTTP page at the path page contains the text sign.
}

func wanted(c *config.Config) []port {
	admin := port{name: "admin port", addr: c.Admin.Addr, page: c.Admin.CommandURL + "/ruok", sign: `"ruok"`}
	if c.Secure.Admin { // With HTTPS the page may need a client certificate, so it is not fetched.
		admin.sign = ""
	}
	all := []port{
		{name: "client port", addr: c.Client.Addr}, {name: "secure port", addr: c.Secure.ClientAddr}, admin,
		{name: "metrics port", addr: c.Metrics.Addr, page: "/metrics", sign: "znode_count"},
	}
	if !c.Standalone {
		self, isMember := c.Membership.Server(c.ID)
		if !isMember {
			self = c.Ensemble.Outsider
		}
		for _, a := range self.Addresses {
			if c.Ensemble.ListenOnAllIPs {
				a.Host = "0.0.0.0"
			}
			add := func(name string, number int) {
				if p := (port{name: name, addr: net.JoinHostPort(a.Host, strconv.Itoa(number)), peer: true}); number > 0 && !slices.Contains(all, p) {
					all = append(all, p)
				}
			}
			add("quorum port", a.QuorumPort)
			add("election port", a.ElectionPort)
		}
		if n := c.Ensemble.ObserverMasterPort; n > 0 && !self.Observer {
			all = append(all, port{name: "observerMasterPort", addr: net.JoinHostPort("0.0.0.0", strconv.Itoa(n)), peer: true})
		}
	}
	return slices.DeleteFunc(all, func(p port) bool { return p.addr == "" })
}

func ports(ctx context.Context, c *config.Config) (all []Resource) {
	var running string // Describes the server on the client port, which is checked first.
	taken := map[string]*net.TCPAddr{}
	for _, p := range wanted(c) {
		r := Resource{Name: p.name, Value: p.addr}
		addr, err := net.ResolveTCPAddr(c.Client.Network(), p.addr)
		if err == nil {
			err = clash(addr, taken)
			taken[p.name+" "+p.addr] = addr
		} else if _, unresolved := errors.AsType[*net.DNSError](err); unresolved && p.peer {
			all = append(all, r.with(doubtful, "the server would wait for this name: %v", err))
			continue
		}
		if err == nil {
			err = tryBind(addr)
		}
		busy := errors.Is(err, syscall.EADDRINUSE)
		if busy && p.addr == c.Client.Addr {
			running = serverAt(ctx, p.addr)
		}
		switch {
		case err == nil:
			r = r.with(usable, "free")
		case errors.Is(err, syscall.EADDRNOTAVAIL):
			r = r.with(unusable, "%s is not an address of this machine%s", addr.IP, map[bool]string{true: "; is myid right?"}[p.peer])
		case !busy:
			r = r.with(unusable, "%v", err)
		case running != "" && p.addr == c.Client.Addr, running != "" && p.sign != "" && isZooKeeperPage(ctx, p):
			r = r.with(inUse, "by %s", running)
		case running != "" && p.sign == "": // The port is not probed, since a stray connection could disturb the server.
			r = r.with(inUse, "presumably by %s", running)
		case c.Client.Addr == "":
			r = r.with(doubtful, "taken; with no plain client port to ask, it is not known by what")
		default:
			r = r.with(unusable, "taken, and not by a ZooKeeper server that answers on the client port")
		}
		all = append(all, r)
	}
	return all
}

func clash(addr *net.TCPAddr, taken map[string]*net.TCPAddr) error {
	for name, other := range taken {
		if addr.Port != 0 && addr.Port == other.Port && (addr.IP.Equal(other.IP) || addr.IP.IsUnspecified() || other.IP.IsUnspecified()) {
			return fmt.Errorf("it is also the %s", name)
		}
	}
	return nil
}

// tryBind binds a socket to addr, but does not listen on it. No client can connect by mistake, and
// a server that starts at this moment still gets the port, because Linux lets both bind under
// SO_REUSEADDR.
func tryBind(addr *net.TCPAddr) error {
	var at unix.Sockaddr = &unix.SockaddrInet6{Port: addr.Port, Addr: [16]byte(addr.IP.To16())}
	family := unix.AF_INET6
	if v4 := addr.IP.To4(); v4 != nil {
		at, family = &unix.SockaddrInet4{Port: addr.Port, Addr: [4]byte(v4)}, unix.AF_INET
	}
	socket, err := unix.Socket(family, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	if err := unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return err
	}
	return unix.Bind(socket, at)
}

// serverAt describes the ZooKeeper server on a port, or returns "".
func serverAt(ctx context.Context, addr string) string {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answer, err := word.Ask(ctx, word.Local(addr), "srvr")
	if errors.Is(err, word.ErrNotServing) {
		return "a ZooKeeper server that has no quorum"
	}
	s, err := word.ParseSrvr(answer)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%s %s (%s)", s.Implementation, s.Version, s.Mode)
}

// isZooKeeperPage reports whether a ZooKeeper server holds an HTTP port. That cannot be assumed,
// because Apache runs without its admin server if Jetty's jars are missing, and another program
// may then have port 8080.
func isZooKeeperPage(ctx context.Context, p port) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+word.Local(p.addr)+p.page, nil)
	if err != nil {
		return false
	}
	direct := http.Client{
		Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := direct.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 16<<20)) // After an error, the part that was read may still have the sign.
	return strings.Contains(string(body), p.sign)
}
