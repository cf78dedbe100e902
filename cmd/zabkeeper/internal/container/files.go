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
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// An Env looks up environment variables. An empty one counts as not set.
type Env func(name string) string

func (e Env) confDir() string    { return cmp.Or(e("ZOO_CONF_DIR"), "/conf") }
func (e Env) dataDir() string    { return cmp.Or(e("ZOO_DATA_DIR"), "/data") }
func (e Env) dataLogDir() string { return cmp.Or(e("ZOO_DATA_LOG_DIR"), "/datalog") }
func (e Env) logDir() string     { return cmp.Or(e("ZOO_LOG_DIR"), "/logs") }

// A variable gives one setting of zoo.cfg or, with no key, whole lines parted by blanks.
type variable struct{ name, key, fallback string }

// variables are in the order of the file, where the last of two lines wins.
var variables = []variable{
	{"ZOO_TICK_TIME", "tickTime", "2000"},
	{"ZOO_INIT_LIMIT", "initLimit", "5"},
	{"ZOO_SYNC_LIMIT", "syncLimit", "2"},
	{"ZOO_AUTOPURGE_SNAPRETAINCOUNT", "autopurge.snapRetainCount", "3"},
	{"ZOO_AUTOPURGE_PURGEINTERVAL", "autopurge.purgeInterval", ""}, // The official image's 0 would let the disk fill.
	{"ZOO_MAX_CLIENT_CNXNS", "maxClientCnxns", "60"},
	{"ZOO_STANDALONE_ENABLED", "standaloneEnabled", "true"},
	{"ZOO_ADMINSERVER_ENABLED", "admin.enableServer", "true"},
	{"ZOO_SERVERS", "", "server.1=localhost:2888:3888;2181"},
	{"ZOO_4LW_COMMANDS_WHITELIST", "4lw.commands.whitelist", ""},
	{"ZOO_CFG_EXTRA", "", ""},
}

// lines does not quote a value in its error: it may hold a password.
func (v variable) lines(env Env) ([]string, error) {
	value := cmp.Or(strings.TrimSpace(env(v.name)), v.fallback)
	switch {
	case value == "":
		return nil, nil
	case value[0] == '"' || value[0] == '\'':
		return nil, fmt.Errorf("%s begins with a quotation mark, which would become part of the setting; remove the quotes", v.name)
	case v.key != "":
		return []string{v.key + "=" + strings.Join(strings.Fields(value), " ")}, nil
	}
	words := strings.Fields(value)
	for i, word := range words {
		if !strings.Contains(word, "=") {
			return nil, fmt.Errorf("%s: word %d is not key=value; the variable holds lines of zoo.cfg parted by blanks, "+
				"such as server.1=zoo1:2888:3888;2181, so a line cannot have any", v.name, i+1)
		}
	}
	return words, nil
}

func (e Env) zooCfg() (string, error) {
	all := []string{"dataDir=" + e.dataDir(), "dataLogDir=" + e.dataLogDir()}
	for _, v := range variables {
		lines, err := v.lines(e)
		if err != nil {
			return "", err
		}
		all = append(all, lines...)
	}
	return strings.Join(all, "\n") + "\n", nil
}

func (e Env) myid() (string, error) {
	id := cmp.Or(strings.TrimSpace(e("ZOO_MY_ID")), "1")
	if _, err := strconv.ParseUint(id, 10, 63); err != nil {
		return "", fmt.Errorf("ZOO_MY_ID: %q is not a server's id, such as 1", id)
	}
	return id + "\n", nil
}

// WriteFiles writes zoo.cfg and myid where they are missing, or neither if a
// variable is wrong. The notices name variables that are set and had no effect.
func WriteFiles(env Env) (notices []string, err error) {
	files := []struct {
		path    string
		content func() (string, error)
		from    []variable
	}{
		{filepath.Join(env.confDir(), "zoo.cfg"), env.zooCfg, variables},
		{filepath.Join(env.dataDir(), "myid"), env.myid, []variable{{name: "ZOO_MY_ID"}}},
	}
	missing := map[string]string{}
	for _, f := range files {
		want, fault := f.content()
		have, err := os.ReadFile(f.path)
		switch names := env.set(f.from); {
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
		if err := create(path, content); err != nil {
			return nil, err
		}
	}
	return notices, nil
}

// set names those of the variables that have a value.
func (e Env) set(vs []variable) string {
	var names []string
	for _, v := range vs {
		if e(v.name) != "" {
			names = append(names, v.name)
		}
	}
	return strings.Join(names, ", ")
}

// create never leaves part of a file, which the next start would keep.
func create(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return vfs.Replacement{Path: path, Temp: path + ".tmp"}.WriteBytes(vfs.OS(), []byte(content))
}
