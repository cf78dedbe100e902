package quota

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// These are the keys in the two znodes of a quota. The usage has the first two.
const (
	Count     = "count"
	Bytes     = "bytes"
	HardCount = "countHardLimit"
	HardBytes = "byteHardLimit"
)

// None is the value of a limit that is not set.
const None = -1

// Values are the content of such a znode, as in "count=5,bytes=-1=;byteHardLimit=-1;countHardLimit=9".
type Values map[string]int64

// parseValues leaves out a pair that is invalid, as the server does.
func parseValues(text []byte) Values {
	v := Values{}
	for pair := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == ',' || r == ';' }) {
		key, rest, _ := strings.Cut(pair, "=")
		if n, err := strconv.ParseInt(strings.TrimSuffix(rest, "="), 10, 64); err == nil {
			v[key] = n
		}
	}
	return v
}

// get returns nil for a value that is not set.
func (v Values) get(key string) *int64 {
	if n, ok := v[key]; ok && n >= 0 {
		return &n
	}
	return nil
}

func (v Values) text() []byte {
	all := Values{Count: None, Bytes: None}
	maps.Copy(all, v)
	b := fmt.Appendf(nil, "count=%d,bytes=%d", all[Count], all[Bytes])
	separator := "=;" // Apache's StatsTrack writes this stray "=" so that old servers can read the first two values.
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if key != Count && key != Bytes {
			b, separator = fmt.Appendf(b, "%s%s=%d", separator, key, all[key]), ";"
		}
	}
	return b
}
