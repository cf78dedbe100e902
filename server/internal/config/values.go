package config

import (
	"crypto"
	_ "crypto/md5" // These are the choices of digestAlg.
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha3"
	_ "crypto/sha512"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A setter checks a value and stores it. Its error quotes the value, unless
// that could be a secret.
type setter func(value string) error

// wrong describes a value that is not what a setting takes.
func wrong(value, want string) error {
	return fmt.Errorf("%q is not %s%s", value, want, commentHint(value))
}

func commentHint(value string) string {
	if strings.ContainsAny(value, "#!") && strings.ContainsAny(value, blanks) {
		return " (a comment needs a line of its own)"
	}
	return ""
}

// A notation reads a number in one of the two ways that Apache does.
type notation func(string) (int64, error)

// decimal is how Apache's QuorumPeerConfig reads the numbers of the keys that exist only in
// zoo.cfg.
func decimal(s string) (int64, error) { return strconv.ParseInt(s, 10, 64) }

// decoded works like Java's Integer.decode, with which Apache reads system properties. 0x and #
// begin a hex number, and 0 begins an octal number.
func decoded(s string) (int64, error) {
	if hex, ok := strings.CutPrefix(s, "#"); ok {
		s = "0x" + hex
	}
	if lower := strings.ToLower(strings.TrimLeft(s, "+-")); strings.ContainsAny(lower, "_o") || strings.HasPrefix(lower, "0b") {
		return 0, strconv.ErrSyntax // Go has these notations, but Java does not.
	}
	return strconv.ParseInt(s, 0, 64)
}

// anyNegative is the lower bound of a setting for which a negative number means
// the same as 0.
const anyNegative = math.MinInt32

// number returns a setter that checks a number against low and high, multiplies it by unit, and
// stores it. A negative number is stored as 0.
func number[T ~int | ~int64](to *T, read notation, unit T, low, high int64) setter {
	return func(value string) error {
		n, err := read(value)
		switch {
		case err != nil && !errors.Is(err, strconv.ErrRange):
			return wrong(value, "a whole number")
		case n < low:
			return fmt.Errorf("%s is too small: the least is %d", value, low)
		case n > high:
			return fmt.Errorf("%s is too large: the most is %d", value, high)
		}
		*to = T(max(n, 0)) * unit
		return nil
	}
}

func count[T ~int | ~int64](to *T, read notation, low int64) setter {
	return number(to, read, 1, low, math.MaxInt32)
}

func port(to *int) setter { return number(to, decimal, 1, 0, math.MaxUint16) }

func millis(to *time.Duration, read notation, low int64) setter {
	return number(to, read, time.Millisecond, low, math.MaxInt32)
}

// span is for the durations that Apache keeps in a long, and millis for those in an int.
func span(to *time.Duration, read notation, unit time.Duration, low int64) setter {
	return number(to, read, unit, low, math.MaxInt64/int64(unit))
}

func kibibytes(to *int64, low int64) setter {
	return number(to, decoded, 1024, low, math.MaxInt64/1024)
}

// sessionTimeout stores nothing for -1, which asks for the default.
func sessionTimeout(to *time.Duration) setter {
	return func(value string) error {
		if value == "-1" {
			return nil
		}
		err := millis(to, decimal, anyNegative)(value)
		*to = max(*to, time.Millisecond) // Apache accepts 0 to mean no minimum, but here 0 would mean the default.
		return err
	}
}

// A leader is given up after seven heartbeats of silence. Below minHeartbeatMs, an ordinary pause of the scheduler
// would be that long. Above maxHeartbeatMs, the shortest lease could run out between two renewals.
const minHeartbeatMs, maxHeartbeatMs = 10, 250

func heartbeat(to *time.Duration) setter {
	return func(value string) error {
		if n, err := decoded(value); err == nil && n != 0 && n < minHeartbeatMs {
			return fmt.Errorf("%s is too small: the least is %d, or 0 to turn heartbeats off", value, minHeartbeatMs)
		}
		return number(to, decoded, time.Millisecond, 0, maxHeartbeatMs)(value)
	}
}

// choice stores the value that a word stands for. The word may be in any letter case.
func choice[T any](to *T, want string, words map[string]T) setter {
	return func(value string) error {
		v, ok := words[strings.ToLower(value)]
		if !ok {
			return wrong(value, want)
		}
		*to = v
		return nil
	}
}

var errNotBoolean = errors.New("true or false")

func boolean(to *bool) setter {
	return func(value string) error {
		on, known := map[string]bool{"true": true, "false": false}[strings.ToLower(value)]
		if !known {
			return fmt.Errorf("%q is not %w%s", value, errNotBoolean, commentHint(value))
		}
		*to = on
		return nil
	}
}

// onlyWord is for the settings that Apache compares with one exact word: "yes" for skipACL
// (ZooKeeperServer), and "no" for forceSync (FileTxnLog) and leaderServes (Leader). Any spelling
// of the default is accepted. Another spelling of the opposite, such as skipACL=true, is a wrong
// value, because in Apache it never did what it says.
func onlyWord(to *bool, word string) setter {
	yes := word == "yes"
	return func(value string) error {
		on, known := map[string]bool{"yes": true, "true": true, "no": false, "false": false}[strings.ToLower(value)]
		switch {
		case !known:
			return wrong(value, "yes or no")
		case on == yes && value != word:
			return fmt.Errorf("only %q changes this, and %q does not", word, value)
		}
		*to = on
		return nil
	}
}

func text(to *string) setter {
	return func(value string) error {
		*to = value
		return nil
	}
}

func path(to *string) setter {
	return func(value string) error {
		if value == "" {
			return errors.New("the path is empty")
		}
		if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' }) {
			return fmt.Errorf(`%q has a control character; write a backslash as \\`, value)
		}
		*to = value
		return nil
	}
}

// host takes a name or an IP address, with or without brackets.
func host(to *string) setter {
	return func(value string) error {
		h := value
		if strings.HasPrefix(h, "[") && strings.HasSuffix(h, "]") {
			h = h[1 : len(h)-1]
		}
		odd := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`:/\[]"'#$*,;`, r) }
		if _, err := netip.ParseAddr(h); err != nil && (h == "" || strings.ContainsFunc(h, odd)) {
			return wrong(value, "a host name or an IP address without a port")
		}
		*to = h
		return nil
	}
}

func list[T ~[]string](to *T) setter {
	return func(value string) error {
		for item := range strings.SplitSeq(noBreakSpaces().Replace(value), ",") {
			if item = trim(item); item != "" {
				*to = append(*to, item)
			}
		}
		return nil
	}
}

func digestAlg(to *crypto.Hash) setter {
	return choice(to, "a known hash, such as SHA1, SHA-256 or SHA3-256", digestAlgs())
}

// DigestAlg returns the hash that a value of DigestAuthenticationProvider.digestAlg names.
func DigestAlg(name string) (h crypto.Hash, err error) {
	err = digestAlg(&h)(name)
	return h, err
}

// DigestAlgs returns every hash that the setting can name.
func DigestAlgs() []crypto.Hash { return slices.Compact(slices.Sorted(maps.Values(digestAlgs()))) }

func digestAlgs() map[string]crypto.Hash {
	return map[string]crypto.Hash{
		"md5": crypto.MD5, "sha": crypto.SHA1, "sha1": crypto.SHA1, "sha-1": crypto.SHA1,
		"sha-224": crypto.SHA224, "sha-256": crypto.SHA256, "sha-384": crypto.SHA384, "sha-512": crypto.SHA512,
		"sha224": crypto.SHA224, "sha256": crypto.SHA256, "sha384": crypto.SHA384, "sha512": crypto.SHA512,
		"sha-512/224": crypto.SHA512_224, "sha-512/256": crypto.SHA512_256,
		"sha3-224": crypto.SHA3_224, "sha3-256": crypto.SHA3_256, "sha3-384": crypto.SHA3_384, "sha3-512": crypto.SHA3_512,
	}
}

func superDigest(to *string) setter {
	return func(value string) error {
		if value != "" && !strings.Contains(value, ":") {
			return errors.New("the value is not of the form user:digest")
		}
		*to = value
		return nil
	}
}

// unsupported refuses every value except the empty string and the harmless values, which leave the
// feature off.
func unsupported(feature string, harmless ...string) setter {
	return func(value string) error {
		for _, h := range harmless {
			if strings.EqualFold(value, h) {
				return nil
			}
		}
		if value == "" {
			return nil
		}
		return fmt.Errorf("ZabKeeper does not support %s, and will not start as if this were not set", feature)
	}
}
