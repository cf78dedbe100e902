package gss

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"
)

// This file reads krb5.conf. The library's own reader follows no include, and it rejects the
// files that Linux distributions ship because of settings that do not matter here.

var (
	includeLine  = regexp.MustCompile(`^include(dir)?\s+([^=\s].*)$`)
	includedName = regexp.MustCompile(`^(?:[\w-]+|[^.].*\.conf)$`)
	sectionLine  = regexp.MustCompile(`^\[\s*(.*?)\s*\]`)
)

// A profile holds the values of a krb5.conf in order. The path of a value is its section, the
// groups that it is nested in, and its own name.
type profile struct {
	relations []relation
	files     []string // The files that have been read, so that a cycle of includes ends.
}

type relation struct {
	path  []string
	value string
}

// readConf reads the default realm, and how to find a KDC, from a krb5.conf.
func readConf(name string) (*config.Config, error) {
	var p profile
	if err := p.readFile(name); err != nil {
		return nil, err
	}
	conf, defaults := config.New(), map[string]string{}
	for _, r := range p.relations {
		switch section, key := r.path[0], r.path[1]; {
		case section == "libdefaults" && len(r.path) == 2:
			defaults[key] = cmp.Or(defaults[key], r.value)
		case section == "domain_realm":
			host := strings.ToLower(key)
			conf.DomainRealm[host] = cmp.Or(conf.DomainRealm[host], r.value)
		case section == "realms" && slices.Equal(r.path[2:], []string{"kdc"}):
			addKDCs(conf, key, r.value)
		}
	}
	conf.LibDefaults.DefaultRealm = defaults["default_realm"]
	lookUp := strings.ToLower(cmp.Or(defaults["dns_lookup_kdc"], defaults["dns_fallback"]))
	conf.LibDefaults.DNSLookupKDC = !slices.Contains([]string{"false", "no", "n", "off", "0"}, lookUp)
	if limit, err := strconv.Atoi(defaults["udp_preference_limit"]); err == nil {
		conf.LibDefaults.UDPPreferenceLimit = limit
	}
	return conf, nil
}

func addKDCs(conf *config.Config, realm, addresses string) {
	at := slices.IndexFunc(conf.Realms, func(r config.Realm) bool { return r.Realm == realm })
	if at < 0 {
		at, conf.Realms = len(conf.Realms), append(conf.Realms, config.Realm{Realm: realm})
	}
	for address := range strings.FieldsSeq(addresses) {
		if _, _, err := net.SplitHostPort(address); err != nil {
			address = net.JoinHostPort(strings.Trim(address, "[]"), "88")
		}
		conf.Realms[at].KDC = append(conf.Realms[at].KDC, address)
	}
}

func (p *profile) readFile(name string) error {
	if slices.Contains(p.files, name) {
		return nil
	}
	p.files = append(p.files, name)
	text, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	var path []string
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		if path, err = p.readLine(path, strings.TrimSpace(line)); err != nil {
			return fmt.Errorf("%s:%d: %w", name, i+1, err)
		}
	}
	return nil
}

// readDir ignores a directory that is missing, because a container is often given the host's
// krb5.conf without the directories that it includes.
func (p *profile) readDir(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		if err == nil && !e.IsDir() && includedName.MatchString(e.Name()) {
			err = p.readFile(filepath.Join(dir, e.Name()))
		}
	}
	return err
}

// readLine takes the section and the groups that are open before the line, and returns those
// that are open after it.
func (p *profile) readLine(path []string, line string) ([]string, error) {
	if m := includeLine.FindStringSubmatch(line); m != nil && m[1] == "" {
		return path, p.readFile(m[2])
	} else if m != nil {
		return path, p.readDir(m[2])
	}
	if m := sectionLine.FindStringSubmatch(line); m != nil {
		return []string{m[1]}, nil
	}
	if comment := strings.IndexAny(line, "#;"); comment >= 0 {
		line = line[:comment]
	}
	key, value, isRelation := strings.Cut(line, "=")
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	switch {
	case line == "" || path == nil:
	case strings.HasPrefix(key, "}") && len(path) > 1:
		path = path[:len(path)-1]
	case key == "{" && len(p.relations) > 0: // The group's name is on the line before.
		last := len(p.relations) - 1
		path, p.relations = p.relations[last].path, p.relations[:last]
	case !isRelation:
		return nil, errors.New("expected a [section], name = value, or the } of an open group")
	case value == "{":
		path = append(path, key)
	default:
		p.relations = append(p.relations, relation{slices.Concat(path, []string{key}), strings.Trim(value, `"'`)})
	}
	return path, nil
}
