package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

const serverVariable = "SERVER_JVMFLAGS"

// builtin stands in for zoo.cfg when there is none.
const builtin = `
dataDir=./data
tickTime=2000
clientPort=2181
clientPortAddress=127.0.0.1
metricsProvider.className=` + prometheusProvider + `
metricsProvider.httpHost=127.0.0.1
admin.serverAddress=127.0.0.1
admin.page.treeBrowser=true
4lw.commands.whitelist=ruok, srvr, mntr, envi, isro
`

// Load reads the configuration that a command line names. args holds -Dkey=value
// flags, other JVM flags, which are ignored, and at most one file. Of two values
// for one setting the later wins, in the order of a JVM: JAVA_TOOL_OPTIONS,
// JDK_JAVA_OPTIONS, SERVER_JVMFLAGS, JVMFLAGS, args, _JAVA_OPTIONS and the file.
//
// With no file, the server keeps its data in ./data and listens on loopback.
//
// An error has one line for each fault, and means exit status 2.
func Load(args []string, getenv func(string) string) (*Config, error) {
	flags, files, err := readFlags(serverVariable, args, getenv)
	if err != nil {
		return nil, err
	}
	var c *Config
	var text []byte
	switch len(files) {
	case 0:
		c, err = withoutFile(flags)
	case 1:
		if text, err = readFile(files[0]); err == nil {
			c, err = withFile(files[0], text, flags)
		}
	default:
		err = fmt.Errorf("%s: expected one configuration file, but got %q", commandLine, files)
	}
	if err == nil {
		c.Text, c.Properties = shown(text, flags)
		c.SASL.maskPasswords(c.Properties)
	}
	return c, err
}

func withFile(name string, text []byte, flags []entry) (*Config, error) {
	entries, err := parseEntries(name, text)
	if err != nil {
		return nil, err
	}
	l := newLoader(name)
	l.takeFlags(flags)
	l.takeFile(entries)
	return l.finish()
}

func withoutFile(flags []entry) (*Config, error) {
	entries, err := parseEntries("built-in configuration", []byte(builtin))
	if err != nil {
		return nil, err
	}
	l := newLoader("")
	l.takeFile(entries)
	l.takeFlags(flags)
	l.Metrics.Optional = true
	return l.finish()
}

// A loader is a Config in the making.
type loader struct {
	Config
	settings []setting
	given    map[string]entry // The winning value, by the setting's full name.
	members  []entry          // The membership lines of zoo.cfg itself.
	unknown  []entry
	flags    []entry
	own      quorum.Server // This server's line, if it has one.
	errs     []error
	dormant  []dormant
	ignored  []string // The settings whose wrong value does not count.

	// Settings that reach Config only in combination with others.
	clientHost, metricsHost string
	clientPort, metricsPort int
	prometheus              bool
	dynamicFile             string
	peerType                string
	enforceAuth, fips       bool
	sasl                    saslLoader
	clientTLS, quorumTLS    tlsLoader
	secureHost              string
	securePort              int
	adminEnabled            bool
	adminHost               string
	adminPort               int
}

func newLoader(file string) *loader {
	l := &loader{Config: Config{File: file}, given: map[string]entry{}}
	l.settings = l.table()
	return l
}

func (l *loader) takeFlags(flags []entry) {
	l.flags = flags
	for _, e := range flags {
		name, prefixed := strings.CutPrefix(strings.TrimPrefix(e.key, "-D"), "zookeeper.")
		s := l.find(name)
		switch {
		case s == nil:
			// The JVM and its libraries have flags of their own.
		case s.source == fileOnly:
			l.warn(e, "has no effect as a flag; set %s in zoo.cfg", name)
		case s.source == flagOnly && prefixed:
			l.warn(e, "has no effect; the flag is -D%s", name)
		case s.source == fileOrFlag && !prefixed:
			l.warn(e, "has no effect; the flag is -Dzookeeper.%s", name)
		case strings.HasSuffix(strings.ToLower(name), "password"): // Its blanks count.
			l.given[name] = e
		default:
			l.given[name] = e.trimmed()
		}
	}
}

func (l *loader) takeFile(entries []entry) {
	for _, e := range entries {
		s := l.find(e.key)
		switch {
		case isMemberKey(e.key):
			l.members = append(l.members, e)
		case s == nil:
			l.unknown = append(l.unknown, e)
			l.warn(e, "unknown setting, ignored%s", l.suggest(e.key))
		case s.source == flagOnly:
			l.warn(e, "has no effect in zoo.cfg, as in Apache ZooKeeper; pass it as -D%s=...", e.key)
		default:
			l.given[e.key] = e
		}
	}
}

// finish applies the settings, and then the rules that span several of them.
// A stage runs only if those before it found no fault.
func (l *loader) finish() (*Config, error) {
	for _, stage := range []func(){
		l.apply, l.resolveSettings, l.resolveMembership, l.resolveClientAddr, l.resolveTLS, l.resolveAuth, l.resolveSASL,
		l.warnOfDormant,
	} {
		if stage(); len(l.errs) > 0 {
			return nil, errors.Join(l.errs...)
		}
	}
	c := l.Config
	return &c, nil
}

func (l *loader) warn(e entry, format string, args ...any) {
	l.Warnings = append(l.Warnings, e.errorf(format, args...).Error())
}

func (l *loader) fail(e entry, format string, args ...any) {
	l.errs = append(l.errs, e.errorf(format, args...))
}

// at returns where a setting was given or, if it was not, just the file.
func (l *loader) at(name string) entry {
	if e, ok := l.given[name]; ok {
		return e
	}
	return entry{origin: l.File, key: name}
}

// has reports whether a setting was given a value that counts.
func (l *loader) has(name string) bool {
	return l.given[name].value != "" && !slices.Contains(l.ignored, name)
}
