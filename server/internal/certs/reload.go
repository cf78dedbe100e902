package certs

// Reload reads the stores again now, whether or not the settings ask for automatic reloading.
func (s *Stores) Reload() {
	stamp := s.stampFiles()
	l, err := s.read()
	if err != nil {
		s.log.Error().Err(err).Msg("cannot reload the certificates; the old ones stay in use")
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current, s.stamp = l, stamp
	s.log.Info().Str("keyStore", s.settings.KeyStore.Location).Msg("reloaded the certificates")
}
