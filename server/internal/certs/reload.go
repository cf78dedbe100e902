package certs

import "github.com/zabkeeper/zabkeeper/server/internal/config"

// Reload reads the stores again now, whether or not the settings ask for automatic reloading. If moved is not nil, it has
// their new locations and passwords. After an error the old stores stay in use.
func (s *Stores) Reload(moved *config.TLS) error {
	s.mu.Lock()
	from := s.files
	s.mu.Unlock()
	if moved != nil {
		from = filesOf(moved)
	}
	stamp := from.stamp()
	l, err := from.read()
	if err != nil {
		s.log.Error().Err(err).Msg("cannot reload the certificates; the old ones stay in use")
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files, s.current, s.stamp = from, l, stamp
	s.log.Info().Str("keyStore", from.keyStore.Location).Msg("reloaded the certificates")
	return nil
}
