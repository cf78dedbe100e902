package subtree

import (
	"cmp"
	"errors"
	"math"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

// A Test reports whether a znode is one that "find" looks for. Each function here makes one from a flag's text.
type Test func(client.Entry) bool

// ByName matches a pattern such as lock-* with the whole of the znode's name.
func ByName(pattern string) (Test, error) {
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, err
	}
	if strings.Contains(pattern, "/") {
		return nil, errors.New("a name has no slash; --regex looks at the whole path")
	}
	return func(e client.Entry) bool {
		matches, _ := path.Match(pattern, path.Base(e.Path))
		return matches
	}, nil
}

// ByPath looks for a regular expression in the path.
func ByPath(expression string) (Test, error) {
	re, err := regexp.Compile(expression)
	return func(e client.Entry) bool { return re.MatchString(e.Path) }, err
}

// ByData looks for a regular expression in the data.
func ByData(expression string) (Test, error) {
	re, err := regexp.Compile(expression)
	return readable(func(e client.Entry) bool { return re.Match(e.Data) }), err
}

// readable fails a znode of which only the path is known.
func readable(test Test) Test {
	return func(e client.Entry) bool { return e.Refusal == nil && test(e) }
}

// ByKind takes persistent, ephemeral or sequential. Nothing records that a znode is sequential, so that goes by its name.
func ByKind(kind string) (Test, error) {
	switch kind {
	case "persistent", "ephemeral":
		return readable(func(e client.Entry) bool { return (e.Stat.EphemeralOwner != 0) == (kind == "ephemeral") }), nil
	case "sequential":
		return func(e client.Entry) bool { return sequenceOf(e.Path) >= 0 }, nil
	case "container", "ttl":
		return nil, errors.New(`a server shows these to its clients as persistent; "export --from" a backup tells them apart`)
	}
	return nil, errors.New("a kind is persistent, ephemeral or sequential")
}

// ByOwner finds the ephemerals of a session.
func ByOwner(session string) (Test, error) {
	id, err := znode.ParseHex(session)
	return readable(func(e client.Entry) bool { return znode.Hex(e.Stat.EphemeralOwner) == id }), err
}

// BySize takes bytes, such as 0, +10K for more, or -1M for less.
func BySize(text string) (Test, error) {
	sign, amount := cutSign(text)
	size, ok := scaled(strings.ToUpper(amount), map[string]float64{"": 1, "B": 1, "K": 1 << 10, "KIB": 1 << 10, "M": 1 << 20, "MIB": 1 << 20})
	if !ok {
		return nil, errors.New("a size is a number of bytes, such as 0, +10K for more, or -1M for less")
	}
	return readable(func(e client.Entry) bool { return cmp.Compare(int64(e.Stat.DataLength), size) == sign }), nil
}

// ByModified takes the time since the data was last set, such as +30d for longer ago, or -10m for more recently.
func ByModified(text string) (Test, error) {
	return byAge(text, func(e client.Entry) int64 { return e.Stat.Mtime })
}

// ByCreated is ByModified for the time since the znode was created.
func ByCreated(text string) (Test, error) {
	return byAge(text, func(e client.Entry) int64 { return e.Stat.Ctime })
}

func byAge(text string, timeOf func(client.Entry) int64) (Test, error) {
	sign, amount := cutSign(text)
	age, err := time.ParseDuration(amount)
	if days, ok := scaled(amount, map[string]float64{"d": float64(24 * time.Hour)}); ok {
		age, err = time.Duration(days), nil
	}
	if err != nil || age < 0 || sign == 0 {
		return nil, errors.New("an age has a sign and a unit, such as +30d for older, or -10m for newer")
	}
	limit := time.Now().Add(-age).UnixMilli()
	return readable(func(e client.Entry) bool { return (timeOf(e) <= limit) == (sign > 0) }), nil
}

func cutSign(text string) (sign int, rest string) {
	if rest, ok := strings.CutPrefix(text, "+"); ok {
		return 1, rest
	}
	if rest, ok := strings.CutPrefix(text, "-"); ok {
		return -1, rest
	}
	return 0, text
}

// scaled reads a number with one of the units.
func scaled(text string, units map[string]float64) (int64, bool) {
	unit := strings.TrimLeft(text, "0123456789.")
	n, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	scale, isKnown := units[unit]
	return int64(n * scale), err == nil && isKnown && n*scale < math.MaxInt64
}
