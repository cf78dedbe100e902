package operate

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/clients"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file finds out who and where a session was, and copies the other members' records of that.

const (
	askClients       = "clients"
	askFollowClients = "follow_clients"

	// sessionsPerQuestion keeps a question within control.MaxRequest.
	sessionsPerQuestion = 5000
	// followInterval is how often a member looks for others whose records it does not follow yet.
	followInterval = 250 * time.Millisecond
	// followRetry is how long it leaves one alone that has failed.
	followRetry = time.Second
	// longestCopyRefusal is how long it leaves one alone that keeps refusing, as Apache does.
	longestCopyRefusal = time.Hour
)

// Clients returns who and where a session was at each moment, or nil where no member knows. That is so for a client of
// an Apache member, and for one that the record has dropped. It checks no rights, and only an administrator may see
// addresses and identities.
func (s *Service) Clients(ctx context.Context, moments []clients.Moment) (found []*control.Client, unseen []control.Unseen) {
	return s.findClients(ctx, moments, []control.Unseen{})
}

// findClients is Clients for a caller that knows some members to be unseen. One that hangs then delays it no further.
func (s *Service) findClients(ctx context.Context, moments []clients.Moment, unseen []control.Unseen) ([]*control.Client, []control.Unseen) {
	sessions := make([]proto.SessionID, len(moments))
	for i, m := range moments {
		sessions[i] = m.Session
	}
	slices.Sort(sessions)
	known, members := clients.Histories{}, s.memberIDs()
	for some := range slices.Chunk(slices.Compact(sessions), sessionsPerQuestion) {
		members = slices.DeleteFunc(members, func(id quorum.ServerID) bool { return id != s.Config.ID && isUnseen(unseen, id) })
		answers, failed := askSome(ctx, s, new(Call), members, askClients, s.recorded, some)
		unseen = append(unseen, failed...)
		for _, a := range answers {
			for _, frame := range a.Result {
				connections, _ := clients.Decode(frame) // What cannot be read is not known.
				known.Add(connections)
			}
		}
	}
	found := make([]*control.Client, len(moments))
	for i, m := range moments {
		found[i] = known.At(m)
	}
	return found, unseen
}

func isUnseen(unseen []control.Unseen, id quorum.ServerID) bool {
	return slices.ContainsFunc(unseen, func(u control.Unseen) bool { return u.ID == int64(id) })
}

func (s *Service) recorded(_ context.Context, _ *Call, sessions []proto.SessionID) ([][]byte, error) {
	return clients.Encode(s.Record.Of(sessions)), nil
}

// followClients sends each frame as Data of its own, for as long as the member that asks stays.
func (s *Service) followClients(ctx context.Context, call *Call, _ struct{}) (struct{}, error) {
	return struct{}{}, s.Record.Follow(ctx, func(frame []byte) error {
		_, err := call.Data.Write(frame)
		return err
	})
}

// A copier is the other end of followClients.
type copier struct{ record *clients.Record }

func (c copier) Write(frame []byte) (int, error) { return len(frame), c.record.Copy(frame) }

// CopyClients follows the other members' records until ctx ends, so that an answer does not need the member that a client
// was on.
func (s *Service) CopyClients(ctx context.Context) {
	var followed sync.Map
	var following sync.WaitGroup
	defer following.Wait()
	for ctx.Err() == nil {
		for _, id := range s.memberIDs() {
			if _, already := followed.Load(id); already || id == s.Config.ID || !s.mayFollow(id) {
				continue
			}
			followed.Store(id, nil)
			following.Go(func() {
				defer followed.Delete(id)
				err := s.copyClientsOf(ctx, id)
				s.Log.Debug().Int64("server", int64(id)).Err(err).Msg("not copying a member's record of clients")
				pause(ctx, followRetry)
			})
		}
		pause(ctx, followInterval)
	}
}

// mayFollow does not wait for a vote, since two members need an election connection only while one of them looks for a
// leader, and two observers never have one. It does wait for this server's own election, whose votes show most of the members
// that are Apache.
func (s *Service) mayFollow(id quorum.ServerID) bool {
	if offers, known := s.Peers.OffersControl(id); known {
		return offers
	}
	return !s.copyRefusals.holds(id, time.Now()) && !s.isStale()
}

func (s *Service) copyClientsOf(ctx context.Context, id quorum.ServerID) error {
	began := time.Now()
	_, known := s.Peers.OffersControl(id)
	conn, err := s.introduce(ctx, id)
	if !known && control.IsHangUp(err) {
		s.copyRefusals.note(id, began, longestCopyRefusal)
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	s.copyRefusals.forget(id, began)
	conn.Data = copier{s.Record}
	return conn.Call(ctx, askFollowClients, struct{}{}, nil)
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
