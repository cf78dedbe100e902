package quorum

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/magiconair/properties"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// ErrNotNumber is the error for an id, weight or version that is not a number. Apache's
// PrepRequestProcessor answers such a reconfig with MarshallingError, and any other invalid reconfig
// with BadArguments.
var ErrNotNumber = errors.New("not a number")

// A KeyError is a fault in one line of a membership.
type KeyError struct {
	Key string
	Err error
}

func (e *KeyError) Error() string { return strconv.Quote(e.Key) + ": " + e.Err.Error() }

func (e *KeyError) Unwrap() error { return e.Err }

// Parse reads the text that String prints. It must name at least one voter.
func Parse(text string) (*Membership, error) {
	m, err := parseText(text)
	if err == nil && len(m.voters) == 0 {
		return nil, errors.New("the membership has no participant")
	}
	return m, err
}

func parseText(text string) (*Membership, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	for line := range strings.Lines(text) {
		// The properties library refuses such a line too, but leaks a goroutine when it does.
		if strings.IndexAny(strings.TrimLeft(line, " \t\f"), "=:") == 0 {
			return nil, errors.New("a line has no key")
		}
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	p, err := loader.LoadBytes([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("membership text: %w", err)
	}
	return FromProperties(p.Map())
}

// FromProperties builds a membership from server.N, group.N, weight.N and
// version keys. The result may have no voters. Every error is a *KeyError.
func FromProperties(values map[string]string) (*Membership, error) {
	b := builder{
		servers: map[ServerID]keyed[Server]{},
		groups:  map[int64]keyed[[]ServerID]{},
		weights: map[ServerID]keyed[int64]{},
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if err := b.add(key, strings.TrimSpace(values[key])); err != nil {
			return nil, &KeyError{key, err}
		}
	}
	servers := make([]Server, 0, len(b.servers))
	for _, s := range b.servers {
		servers = append(servers, s.value)
	}
	m := majority(servers)
	m.version = b.version
	if len(b.groups)+len(b.weights) > 0 {
		if err := b.arrange(m); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// A builder collects the lines of a membership.
type builder struct {
	version proto.Zxid
	servers map[ServerID]keyed[Server]
	groups  map[int64]keyed[[]ServerID]
	weights map[ServerID]keyed[int64]
}

// keyed remembers how a line's key was spelled, for errors.
type keyed[T any] struct {
	key   string
	value T
}

func (b *builder) add(key, value string) error {
	_, suffix, _ := strings.Cut(key, ".")
	switch {
	case key == "version":
		v, err := strconv.ParseUint(value, 16, 63)
		if err != nil {
			return fmt.Errorf("%q is %w in hex", value, ErrNotNumber)
		}
		b.version = proto.Zxid(v & math.MaxInt64)
		return nil
	case strings.HasPrefix(key, "server."):
		return addLine(b.servers, key, suffix, func(id ServerID) (Server, error) { return parseServer(id, value) })
	case strings.HasPrefix(key, "group"):
		return addLine(b.groups, key, suffix, func(int64) ([]ServerID, error) { return parseGroup(value) })
	case strings.HasPrefix(key, "weight"):
		return addLine(b.weights, key, suffix, func(ServerID) (int64, error) { return parseWeight(value) })
	}
	return errors.New("a membership has only server.N, group.N and weight.N lines")
}

func addLine[K ~int64, V any](lines map[K]keyed[V], key, suffix string, parse func(K) (V, error)) error {
	id, err := parseID[K](suffix)
	if err != nil {
		return err
	}
	if other, ok := lines[id]; ok {
		return fmt.Errorf("%q has the same id", other.key)
	}
	value, err := parse(id)
	lines[id] = keyed[V]{key, value}
	return err
}

func parseID[K ~int64](text string) (K, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the id %q is %w", text, ErrNotNumber)
	}
	return K(n), nil
}

func parseGroup(value string) ([]ServerID, error) {
	var ids []ServerID
	for text := range strings.SplitSeq(strings.TrimRight(value, ":"), ":") {
		id, err := parseID[ServerID](text)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return ids, nil
}

func parseWeight(value string) (int64, error) {
	w, err := strconv.ParseInt(value, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the weight %q is %w", value, ErrNotNumber)
	}
	if w < 0 {
		// Apache's QuorumHierarchical accepts a negative weight, but two disjoint sets can then both
		// be quorums.
		return 0, fmt.Errorf("the weight %d is negative", w)
	}
	return w, nil
}

// arrange gives m its groups and weights.
func (b *builder) arrange(m *Membership) error {
	m.weights = map[ServerID]int64{}
	for _, id := range m.voters {
		m.weights[id] = 1
	}
	for id, w := range b.weights {
		m.weights[id] = w.value
	}
	placed := map[ServerID]bool{}
	for _, gid := range slices.Sorted(maps.Keys(b.groups)) {
		line, g := b.groups[gid], group{id: gid}
		for _, id := range line.value {
			w, known := m.weights[id]
			switch {
			case placed[id]:
				return &KeyError{line.key, fmt.Errorf("server %d is in a group already", id)}
			case !known:
				return &KeyError{line.key, fmt.Errorf("server %d is not a participant", id)}
			case w > math.MaxInt64-g.weight:
				return &KeyError{line.key, errors.New("the sum of its weights is too large")}
			}
			placed[id] = true
			g.weight += w
			if !m.IsVoter(id) {
				w = 0
			}
			g.members = append(g.members, member{id, w})
		}
		m.groups = append(m.groups, g)
	}
	for _, id := range m.voters {
		if !placed[id] {
			return &KeyError{b.servers[id].key, errors.New("it is in no group, and with groups or weights every participant needs one")}
		}
	}
	return nil
}
