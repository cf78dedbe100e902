package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/zabkeeper/zabkeeper/server/internal/kerberos"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file has the steps from a command line to a Config:
//
//  1. read collects an entry for everything that the operator wrote, in any source.
//  2. admit checks each entry's spelling, and that its source may give that setting.
//  3. The resolver, which is viper, picks the entry that counts for each setting.
//  4. apply parses each of those values into its field.
//  5. The methods named resolve... check the rules that span several settings.

// A resolver returns the entry that counts for each setting's name.
type resolver func(defaults, properties, file, environment, flags map[string]entry) map[string]entry

// A Reader reads configurations. It is handed the libraries that it uses, because this
// package is part of every build that imports servertest, and those libraries must not be.
type Reader struct {
	resolve  resolver
	memory   func() uint64 // Returns the bytes of memory that the process may use.
	kerberos kerberos.Library

	passwords func() Passwords // It may be nil.
}

// NewReader returns a Reader that uses the given libraries.
func NewReader(resolve resolver, memory func() uint64, library kerberos.Library) Reader {
	return Reader{resolve: resolve, memory: memory, kerberos: library}
}

// Load reads the configuration that a command line names. The function of the same name
// in package server/config describes it.
func (r Reader) Load(args []string, getenv func(string) string) (*Config, error) {
	l := r.newLoader()
	if err := l.read(args, getenv); err != nil {
		return nil, err
	}
	return l.finish()
}

// LoadEmbedded is LoadForServer for servertest, which has a zoo.cfg and -D flags but no environment.
// It uses none of a Reader's libraries, so it refuses Kerberos and by default does not limit watches.
func LoadEmbedded(args []string) (*Config, error) {
	overlay := func(defaults, properties, file, _, _ map[string]entry) map[string]entry {
		maps.Copy(defaults, properties)
		maps.Copy(defaults, file)
		return defaults
	}
	unlimited := func() uint64 { return 1 << 62 }
	return Reader{resolve: overlay, memory: unlimited}.LoadForServer(args, func(string) string { return "" })
}

// A loader holds a Config while it is being built.
type loader struct {
	Config
	Reader
	settings []setting

	text    []byte  // The content of zoo.cfg.
	written []entry // Everything that the operator wrote, with repeats, in the order of reading.
	unknown []entry // The entries of written that name no setting, except JVM properties.

	unwritten bool // There is no such file, and text is made from the image's variables.

	winners map[string]entry // The entry that counts for each setting, which may be its default.
	given   map[string]entry // The winners that are neither defaults nor membership lines.
	members []entry          // The membership lines that count.
	own     quorum.Server    // This server's line, if it has one.

	errs     []error
	warnings []*problem
	dormant  []dormantFault
	replaced map[string]string // For each setting whose wrong value is ignored, the value used instead.

	// These settings reach the Config only in combination with others.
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

func (r Reader) newLoader() *loader {
	l := &loader{Reader: r, replaced: map[string]string{}}
	l.settings = l.table()
	return l
}

// read fills l.written from every source. It reads on after a fault, so that a review can
// list the rest, and returns the first fault.
func (l *loader) read(args []string, getenv func(string) string) error {
	flags, jvmArgs, flagErr := l.readFlags(args)
	properties, files, jvmErr := readProperties(serverVariable, jvmArgs, getenv)
	l.written = properties
	fileErr := checkFileArguments(files)
	// After a misspelt flag, what looks like a file may be that flag's value, and a secret.
	if flagErr == nil && fileErr == nil && len(files) == 1 {
		if getenv(UnwrittenVariable) != "" && isUnwritten(files[0], getenv) {
			fileErr = l.takeUnwritten(files[0], getenv)
		} else {
			fileErr = l.readZooCfg(files[0])
		}
	}
	variables, envErr := l.readEnvironment(getenv)
	l.written = slices.Concat(l.written, variables, flags)
	return cmp.Or(flagErr, jvmErr, fileErr, envErr)
}

func (l *loader) readZooCfg(name string) error {
	text, err := readFile(name)
	if err != nil {
		return err
	}
	return l.takeZooCfg(name, text)
}

func (l *loader) takeZooCfg(name string, text []byte) error {
	entries, err := parseLines(name, text)
	l.File, l.text, l.written = name, text, append(l.written, entries...)
	return err
}

// finish turns what was read into a Config. A stage runs only if those before it found no fault.
func (l *loader) finish() (*Config, error) {
	for _, stage := range []func(){
		l.apply, l.resolveSettings, l.resolveMembership, l.resolveClientAddr, l.resolveTLS, l.resolveAuth, l.resolveSASL,
		l.warnOfDormant,
	} {
		stage()
		if len(l.errs) > 0 {
			return nil, errors.Join(l.errs...)
		}
	}
	c := l.Config
	for _, warning := range l.warnings {
		c.Warnings = append(c.Warnings, warning.Error())
	}
	c.Text, c.Properties = l.shownText(), l.shownProperties()
	return &c, nil
}

// at returns the entry that gave a setting. If none did, it returns one that names just the file.
func (l *loader) at(name string) entry {
	if e, ok := l.given[name]; ok {
		return e
	}
	return entry{origin: l.File, key: name}
}

// has reports whether a setting was given a value that counts.
func (l *loader) has(name string) bool {
	_, isIgnored := l.replaced[name]
	return l.given[name].value != "" && !isIgnored
}
