package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// This file has the ZOO_* variables of the official ZooKeeper image.

// An imageVariable gives one setting or, if it has no key, whole lines of zoo.cfg with
// blanks between them. Its default holds only in the zoo.cfg that a container is given.
type imageVariable struct{ name, key, byDefault string }

// imageVariables are in the order of that file, in which the last of two lines wins.
var imageVariables = []imageVariable{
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

// lines turns a value of the variable into lines of zoo.cfg. Its error does not quote the
// value, which may hold a password.
func (v imageVariable) lines(value string) ([]string, error) {
	words := strings.Fields(value)
	switch {
	case len(words) == 0:
		return nil, nil
	case words[0][0] == '"' || words[0][0] == '\'':
		return nil, fmt.Errorf("%s begins with a quotation mark, which would become part of the setting; remove the quotes", v.name)
	case v.key != "":
		return []string{v.key + "=" + strings.Join(words, " ")}, nil
	}
	for i, word := range words {
		if !strings.Contains(word, "=") {
			return nil, fmt.Errorf("%s: word %d is not key=value; the variable holds lines of zoo.cfg separated by blanks, "+
				"such as server.1=zoo1:2888:3888;2181, so a line cannot contain a blank", v.name, i+1)
		}
	}
	return words, nil
}

// ImageZooCfg returns the zoo.cfg that the image's variables and their defaults stand for. It also
// names the variables that are set, except the directories', even after an error.
func (r Reader) ImageZooCfg(getenv func(string) string) (text string, set []string, err error) {
	lines := []string{"dataDir=" + cmp.Or(getenv("ZOO_DATA_DIR"), "/data"), "dataLogDir=" + cmp.Or(getenv("ZOO_DATA_LOG_DIR"), "/datalog")}
	defaults, environment := map[string]entry{}, map[string]entry{}
	for _, v := range imageVariables {
		defaults[v.name] = entry{value: v.byDefault}
		if value := strings.TrimSpace(getenv(v.name)); value != "" {
			environment[v.name], set = entry{value: value}, append(set, v.name)
		}
	}
	winners := r.resolve(defaults, nil, nil, environment, nil)
	for _, v := range imageVariables {
		more, err := v.lines(winners[v.name].value)
		if err != nil {
			return "", set, err
		}
		lines = append(lines, more...)
	}
	return strings.Join(lines, "\n") + "\n", set, nil
}

// UnwrittenVariable is set by the image's entry point if it could not write zoo.cfg, as on a read-only
// root file system. Without it, a missing zoo.cfg never lets a server start with the image's defaults.
const UnwrittenVariable = "ZOO_CONF_UNWRITTEN"

// isUnwritten reports whether name is the zoo.cfg that the entry point would have written, and is missing.
func isUnwritten(name string, getenv func(string) string) bool {
	dir := getenv("ZOO_CONF_DIR")
	if dir == "" || filepath.Clean(name) != filepath.Join(dir, "zoo.cfg") {
		return false
	}
	_, err := os.Lstat(name)
	return errors.Is(err, fs.ErrNotExist)
}

// takeUnwritten reads what the entry point would have written.
func (l *loader) takeUnwritten(name string, getenv func(string) string) error {
	text, _, err := l.ImageZooCfg(getenv)
	if err != nil {
		return err
	}
	l.unwritten = true
	return l.takeZooCfg(name, []byte(text))
}

// readImageVariables returns an entry for each setting that the image's variables give.
//
// It returns none inside the image, which it knows by ZOO_CONF_DIR. There the entry point has
// written the variables into zoo.cfg, or has kept a zoo.cfg that was mounted. The image always
// sets ZOO_DATA_LOG_DIR, so reading it here would hide the logs of a mounted zoo.cfg that keeps
// them in dataDir.
func readImageVariables(getenv func(string) string) (entries []entry, err error) {
	if getenv("ZOO_CONF_DIR") != "" {
		return nil, nil
	}
	for _, v := range []imageVariable{{name: "ZOO_DATA_DIR", key: "dataDir"}, {name: "ZOO_DATA_LOG_DIR", key: "dataLogDir"}} {
		if dir := getenv(v.name); dir != "" {
			entries = append(entries, entry{source: fromEnvironment, origin: v.name, key: v.key, value: dir})
		}
	}
	for _, v := range imageVariables {
		lines, err := v.lines(getenv(v.name))
		if err != nil {
			return entries, err
		}
		parsed, err := parseLines(v.name, []byte(strings.Join(lines, "\n"))) // As they would be read from the file.
		if err != nil {
			return entries, err
		}
		for _, e := range parsed {
			e.source, e.line = fromEnvironment, 0
			entries = append(entries, e)
		}
	}
	return entries, nil
}
