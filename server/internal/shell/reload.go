package shell

import (
	"errors"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/certs"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
)

// This file applies changed settings to a running server, for SIGHUP and for the command reload.

// reloads remembers what is in force. A reload applies only what the sources have changed since they were last applied, so
// it does not undo what a Go program has set in its Config, or an administrator with the command log level.
type reloads struct {
	sync.Mutex
	applied config.Config // Only the parts that can be reloaded are kept up to date.
	latest  atomic.Pointer[config.Reading]
}

// A reload is one in progress.
type reload struct {
	*Server
	old, next *config.Config
	outcome   control.MemberReload
}

// Reload reads the settings and the stores of TLS again, applies what it can, and logs the outcome.
func (s *Server) Reload() control.MemberReload {
	s.reloads.Lock()
	defer s.reloads.Unlock()
	r := reload{Server: s, old: &s.reloads.applied, next: &s.reloads.applied}
	r.outcome = control.MemberReload{ID: int64(s.config.ID), Reloaded: []string{}, Failed: []control.ReloadFailure{}, NeedRestart: []string{}}
	if start := config.ReadingOf(s.config); start != nil {
		r.readAgain(start)
	}
	r.stores("the stores of ssl", s.clientStores, &r.old.Secure.ClientTLS, r.next.Secure.ClientTLS)
	r.stores("the stores of ssl.quorum", s.quorumStores, &r.old.Secure.QuorumTLS, r.next.Secure.QuorumTLS)
	r.logins()
	r.superDigest()
	if level := r.next.LogLevel; level != r.old.LogLevel {
		s.logs.SetDefault(level)
		r.old.LogLevel = level
		r.done("zabkeeper.logLevel")
	}
	for _, name := range r.outcome.NeedRestart {
		s.log.Warn().Str("what", name).Msg("a change takes effect only after a restart")
	}
	if len(r.outcome.Reloaded)+len(r.outcome.Failed) == 0 {
		s.log.Info().Msg("there is nothing to reload")
	}
	return r.outcome
}

// openReloads notes what the server starts with.
func (s *Server) openReloads() {
	if start := config.ReadingOf(s.config); start != nil {
		s.reloads.applied = *start.Config
		s.reloads.latest.Store(start)
	}
}

func (r *reload) done(what string) {
	r.outcome.Reloaded = append(r.outcome.Reloaded, what)
	r.log.Info().Str("what", what).Msg("reloaded")
}

func (r *reload) failed(what string, err error) {
	r.outcome.Failed = append(r.outcome.Failed, control.ReloadFailure{What: what, Error: err.Error()})
	r.log.Error().Str("what", what).Err(err).Msg("cannot reload; the old stays in force")
}

// readAgain takes nothing from settings with which the server would not start, since the fault may be a file that is half written.
func (r *reload) readAgain(start *config.Reading) {
	now, err := start.Again()
	if err != nil {
		r.failed("the settings", err)
		return
	}
	r.next = now.Config
	r.reloads.latest.Store(now)
	r.outcome.NeedRestart = append(r.outcome.NeedRestart, now.NeedRestart(start)...)
	if now.Config.Standalone != start.Config.Standalone || !now.Config.Standalone && !now.HasMembers(r.replica.Membership()) {
		r.outcome.NeedRestart = append(r.outcome.NeedRestart, "the server lines")
	}
}

// stores reads the files even if no setting has changed, since a renewed certificate keeps its file's name.
func (r *reload) stores(what string, stores *certs.Stores, old **config.TLS, next *config.TLS) {
	if stores == nil {
		return
	}
	if next != nil && *old != nil && next.KeyStore == (*old).KeyStore && next.TrustStore == (*old).TrustStore {
		next = nil
	}
	if err := stores.Reload(next); err != nil { // The stores log their own outcome.
		r.outcome.Failed = append(r.outcome.Failed, control.ReloadFailure{What: what, Error: err.Error()})
		return
	}
	r.outcome.Reloaded = append(r.outcome.Reloaded, what)
	if next != nil {
		*old = next
	}
}

func (r *reload) logins() {
	old, next := &r.old.SASL, &r.next.SASL
	accepts, logsIn := r.guard.SASL()
	r.login("the JAAS section for clients", &old.Server, next.Server, r.sasl != nil, r.sasl.SetUsers)
	r.login("the JAAS section for other servers", &old.QuorumServer, next.QuorumServer, accepts != nil, accepts.SetUsers)
	r.login("the JAAS section of this server's login", &old.QuorumLearner, next.QuorumLearner, logsIn != nil, logsIn.SetPassword)
}

// login applies the users and passwords of DIGEST-MD5. It cannot turn SASL on or off, or change the mechanism or the principal.
func (r *reload) login(what string, applied **config.Login, next *config.Login, inUse bool, set func(*config.Login)) {
	switch old := *applied; {
	case old == nil && next == nil:
	case old == nil, next == nil, old.KeyTab != next.KeyTab, old.Principal != next.Principal:
		r.outcome.NeedRestart = append(r.outcome.NeedRestart, what)
	case inUse && (old.User != next.User || old.Password != next.Password || !maps.Equal(old.Users, next.Users)):
		set(next)
		*applied = next
		r.done(what)
	}
}

func (r *reload) superDigest() {
	const what = "DigestAuthenticationProvider.superDigest"
	switch old, next := &r.old.Auth, &r.next.Auth; {
	case next.SuperDigest == old.SuperDigest:
	case next.DigestAlg != old.DigestAlg && next.SuperDigest != "":
		r.failed(what, errors.New("digestAlg has changed too, which takes a restart, and until then no password would match"))
	default:
		r.replica.Inspector().Auth.ReplaceSuperDigest(next.SuperDigest)
		old.SuperDigest = next.SuperDigest
		r.done(what)
	}
}
