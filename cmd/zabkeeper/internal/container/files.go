// Package container prepares a container from the ZOO_* variables of the
// official ZooKeeper image.
package container

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/zabkeeper/zabkeeper/server/config"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// An Env looks up environment variables. An empty variable counts as not set.
type Env func(name string) string

func (e Env) confDir() string    { return cmp.Or(e("ZOO_CONF_DIR"), "/conf") }
func (e Env) confFile() string   { return filepath.Join(e.confDir(), "zoo.cfg") }
func (e Env) dataDir() string    { return cmp.Or(e("ZOO_DATA_DIR"), "/data") }
func (e Env) dataLogDir() string { return cmp.Or(e("ZOO_DATA_LOG_DIR"), "/datalog") }
func (e Env) logDir() string     { return cmp.Or(e("ZOO_LOG_DIR"), "/logs") }

// zooCfg returns the content of zoo.cfg, and names the variables for it that are set.
func (e Env) zooCfg() (text string, set []string, err error) { return config.ImageZooCfg(e) }

// myid is zooCfg for the file myid.
func (e Env) myid() (text string, set []string, err error) {
	id := strings.TrimSpace(e("ZOO_MY_ID"))
	if id == "" {
		return "1\n", nil, nil
	}
	set = []string{"ZOO_MY_ID"}
	if _, err := strconv.ParseUint(id, 10, 63); err != nil {
		return "", set, fmt.Errorf("ZOO_MY_ID: %q is not a server's id, such as 1", id)
	}
	return id + "\n", set, nil
}

// Environ returns the environment for the command that the entry point runs. It has
// ZOO_CONF_DIR in it, which tells a server that the ZOO_* variables have been dealt with.
// Otherwise they would override a zoo.cfg that was mounted, or that a reconfig has rewritten.
// If WriteFiles has left no zoo.cfg, it also tells the server to make that file's content itself.
func Environ(environ []string, env Env) []string {
	const prefix = "ZOO_CONF_DIR="
	others := slices.DeleteFunc(slices.Clone(environ), func(pair string) bool { return strings.HasPrefix(pair, prefix) })
	if _, err := os.Lstat(env.confFile()); errors.Is(err, fs.ErrNotExist) {
		others = append(others, config.UnwrittenVariable+"=true")
	}
	return append(others, prefix+env.confDir())
}

// WriteFiles writes zoo.cfg and myid where they are missing. If a variable is wrong, it writes
// neither. The notices name the variables that are set but had no effect. A zoo.cfg that may not
// be written is no error: see Environ.
func WriteFiles(env Env) (notices []string, err error) {
	files := []struct {
		path    string
		content func() (string, []string, error)
	}{
		{env.confFile(), env.zooCfg},
		{filepath.Join(env.dataDir(), "myid"), env.myid},
	}
	missing := map[string]string{}
	for _, f := range files {
		want, set, fault := f.content()
		have, err := os.ReadFile(f.path)
		switch names := strings.Join(set, ", "); {
		case errors.Is(err, fs.ErrNotExist) && fault == nil:
			missing[f.path] = want
		case errors.Is(err, fs.ErrNotExist):
			return nil, fault
		case err != nil:
			return nil, err
		case names != "" && strings.TrimSpace(string(have)) != strings.TrimSpace(want):
			notices = append(notices, fmt.Sprintf("%s exists and is kept, whatever is in %s", f.path, names))
		}
	}
	if env("ZOO_SERVER_ID") != "" {
		notices = append(notices, "ZOO_SERVER_ID has no effect: it belongs to Bitnami's image, and ZOO_MY_ID to the official one")
	}
	for path, content := range missing {
		err := create(path, content)
		if path == env.confFile() && (errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission)) {
			notices = append(notices, path+" is missing and cannot be written, so the settings come from the ZOO_* variables alone")
		} else if err != nil {
			return nil, err
		}
	}
	return notices, nil
}

// create never leaves part of a file, which the next start would keep.
func create(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return vfs.Replacement{Path: path, Temp: path + ".tmp"}.WriteBytes(vfs.OS(), []byte(content))
}
