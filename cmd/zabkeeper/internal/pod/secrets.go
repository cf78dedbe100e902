package pod

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/server/config"
)

// Secrets names the files of the passwords. Any may be empty.
type Secrets struct {
	AdminPasswordFile string
	UsersDir          string // A file for each SASL user, with that user's name.
	PeerPasswordFile  string
	PeerUser          string
}

// read gives the administrator the password fallback if no file has one.
func (s Secrets) read(fallback string) (p config.Passwords, err error) {
	p = config.Passwords{Super: fallback, PeerUser: s.PeerUser}
	if s.AdminPasswordFile != "" {
		if p.Super, err = client.ReadPassword(s.AdminPasswordFile); err != nil {
			return p, err
		}
	}
	if s.PeerPasswordFile != "" {
		if p.Peer, err = client.ReadPassword(s.PeerPasswordFile); err != nil {
			return p, err
		}
	}
	if s.UsersDir != "" {
		p.Users, err = readUsers(s.UsersDir)
	}
	return p, err
}

func readUsers(dir string) (map[string]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	users := map[string]string{}
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), "..") { // The kubelet keeps the files themselves under such names, and links to them.
			continue
		}
		if users[e.Name()], err = client.ReadPassword(filepath.Join(dir, e.Name())); err != nil {
			return nil, err
		}
	}
	return users, nil
}
