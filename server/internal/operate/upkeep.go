package operate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/logs"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file has the commands log level and reload.

const (
	askLogLevel = "log_level"
	askReload   = "reload"
)

// Upkeep is what the commands for a server's log, settings and backups need.
type Upkeep struct {
	Logs   *logs.Log
	Reload func() control.MemberReload
	// Reading returns the settings as they were last read, or nil if a Go program has built them.
	Reading func() *config.Reading

	collector collector
	downloads atomic.Int32
	recording sync.Mutex // It is held while the record of the last backup changes.
}

func (s *Service) logLevel(ctx context.Context, call *Call, change control.LevelChange) (levels control.LogLevels, err error) {
	if change.Level != "" {
		defer func() {
			s.audit(call, audit.Event{Operation: "logLevel", Target: fmt.Sprintf("%.16s on %s", change.Level, s.describe(change.Choice))}, err)
		}()
	}
	if err := call.RequireAdministrator("see or change the log level"); err != nil {
		return levels, err
	}
	if err := checkLevel(change); err != nil {
		return levels, err
	}
	levels.Members, levels.Unseen, err = askChosen(ctx, s, change.Choice, askLogLevel, s.ownLogLevel, change)
	return levels, err
}

func checkLevel(change control.LevelChange) error {
	if change.Level != "" && change.Level != control.DefaultLevel && !slices.Contains(control.Levels, change.Level) {
		return fmt.Errorf("%.16q is no level; there are %s", change.Level, strings.Join(control.Levels, ", "))
	}
	return nil
}

func (s *Service) ownLogLevel(_ context.Context, _ *Call, change control.LevelChange) (control.MemberLevel, error) {
	if err := checkLevel(change); err != nil {
		return control.MemberLevel{}, err
	}
	log := s.Upkeep.Logs
	if change.Level == control.DefaultLevel {
		log.Set(log.Levels().Default, change.For)
	} else if change.Level != "" {
		level, _ := zerolog.ParseLevel(change.Level) // It has been checked.
		log.Set(level, change.For)
	}
	levels, now := log.Levels(), time.Now()
	own := control.MemberLevel{ID: int64(s.Config.ID), Level: levels.At(now).String(), Default: levels.Default.String()}
	if now.Before(levels.Until) {
		own.LeftMs, own.Then = max(levels.Until.Sub(now).Milliseconds(), 1), levels.Lasting.String()
	}
	return own, nil
}

func (s *Service) reload(ctx context.Context, call *Call, choice control.Choice) (reloads control.Reloads, err error) {
	if err = call.RequireAdministrator("reload the settings"); err == nil {
		reloads.Members, reloads.Unseen, err = askChosen(ctx, s, choice, askReload, s.ownReload, struct{}{})
	}
	outcome := err
	for _, m := range reloads.Members {
		if len(m.Failed) > 0 {
			outcome = fmt.Errorf("server %d could not reload", m.ID)
		}
	}
	s.audit(call, audit.Event{Operation: "reload", Target: s.describe(choice)}, outcome)
	return reloads, err
}

func (s *Service) ownReload(context.Context, *Call, struct{}) (control.MemberReload, error) {
	return s.Upkeep.Reload(), nil
}

func (s *Service) describe(choice control.Choice) string {
	switch {
	case choice.All:
		return "all servers"
	case choice.Member != nil:
		return fmt.Sprint("server ", *choice.Member)
	}
	return fmt.Sprint("server ", s.Config.ID)
}

// askChosen is askAll for the chosen members. This member comes last. If it reloaded first, it would call the others with a
// new password or certificate that they do not know yet.
func askChosen[P, R any](
	ctx context.Context, s *Service, choice control.Choice, question string, local func(context.Context, *Call, P) (R, error), params P,
) (answers []R, unseen []control.Unseen, err error) {
	ids := s.memberIDs()
	switch {
	case choice.All:
	case choice.Member == nil:
		ids = []quorum.ServerID{s.Config.ID}
	case slices.Contains(ids, quorum.ServerID(*choice.Member)):
		ids = []quorum.ServerID{quorum.ServerID(*choice.Member)}
	default:
		return nil, nil, fmt.Errorf("there is no server %d; the members are %v", *choice.Member, ids)
	}
	others, own := slices.DeleteFunc(slices.Clone(ids), func(id quorum.ServerID) bool { return id == s.Config.ID }), []quorum.ServerID{}
	if len(others) < len(ids) {
		own = append(own, s.Config.ID)
	}
	all, unseen := askSome(ctx, s, new(Call), others, question, local, params)
	ownAnswer, ownFailure := askSome(ctx, s, new(Call), own, question, local, params)
	all, answers = append(all, ownAnswer...), []R{}
	slices.SortFunc(all, func(a, b answer[R]) int { return cmp.Compare(a.ID, b.ID) })
	for _, a := range all {
		answers = append(answers, a.Result)
	}
	return answers, append(unseen, ownFailure...), nil
}
