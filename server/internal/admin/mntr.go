package admin

import (
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

func (r *Reporter) collect(status metrics.Status, quotas iter.Seq[datatree.Quota]) []metrics.Metric {
	env := metrics.Environment{FreeBytes: r.FreeBytes(), Quotas: quotas}
	env.OpenFiles, env.MaxFiles = fileDescriptors()
	return r.Stats.Metrics(status, env)
}

// A reading is one line of mntr. Its value is a string or a json.Number.
type reading struct {
	key   string
	value any
}

func whole(v float64) json.Number { return json.Number(strconv.FormatInt(int64(v), 10)) }

func (r *Reporter) readings(status *metrics.Status, collected []metrics.Metric) []reading {
	all := []reading{{"version", fullVersion()}, {"server_state", status.Mode}}
	if state, ok := map[string]string{"leader": "leading", "follower": "following", "observer": "observing"}[status.Mode]; ok {
		all = append(all, reading{"peer_state", state + " - broadcast"})
	}
	if status.Mode == "observer" {
		all = append(all, reading{"observer_master_id", whole(float64(status.Peer.Master))})
	}
	for _, f := range collected {
		if f.Kind == metrics.Buckets || f.Label == "role" {
			continue
		}
		for _, s := range f.Samples {
			if f.Label != "" {
				s.Key = keyPrefix(s.Key, f.Kind)
			}
			all = r.appendReadings(all, s.Key+f.Name, f.Kind, &s)
		}
	}
	return all
}

// needsEscape matches what must be escaped in a key of mntr. Telegraf gives up on all of mntr if a key has
// any character but a letter, a digit or one of "_.-", and most collectors split a line at a space.
// needsEscape also matches text that would look like an escape.
var needsEscape = regexp.MustCompile(`[^\w.-]|_x[0-9A-F]{4}`)

// escape escapes the first character of text as XML does in names: a space becomes _x0020_.
func escape(text string) string {
	c, size := utf8.DecodeRuneInString(text)
	return fmt.Sprintf("_x%04X_%s", c, text[size:])
}

// keyPrefix turns a label's value into the start of a key of mntr. Different values give different
// prefixes.
func keyPrefix(label string, kind metrics.Kind) string {
	const other = "_other"
	switch label {
	case metrics.OtherKey:
		return other + "_"
	case other:
		return escape(other) + "_"
	}
	prefix := needsEscape.ReplaceAllStringFunc(label, escape) + "_"
	// Telegraf accepts neither "." nor "-" directly after "zk_". A summary is safe, because its keys
	// have "avg_" or the like there.
	if kind != metrics.Median && kind != metrics.Percentiles && strings.ContainsAny(prefix[:1], ".-") {
		return escape(prefix)
	}
	return prefix
}

func (r *Reporter) appendReadings(all []reading, name string, kind metrics.Kind, s *metrics.Sample) []reading {
	switch kind {
	case metrics.Gauge, metrics.Counter:
		return append(all, reading{name, whole(s.Value)})
	case metrics.Fraction:
		return append(all, reading{name, json.Number(decimal(s.Value))})
	}
	t := &s.Totals
	all = append(all,
		reading{"avg_" + name, json.Number(decimal(t.Average()))}, reading{"min_" + name, whole(t.Min)}, reading{"max_" + name, whole(t.Max)},
		reading{"cnt_" + name, whole(float64(t.Count))}, reading{"sum_" + name, whole(t.Sum)})
	if r.Config.Metrics.Addr != "" && s.Key == "" { // Apache uses these names when its Prometheus provider is on.
		all = append(all, reading{name + "_count", whole(float64(t.Count))}, reading{name + "_sum", whole(t.Sum)})
	}
	if kind == metrics.Percentiles {
		ranks := []float64{.5, .95, .99, .999}
		quantiles := t.Quantiles(ranks...)
		for i, prefix := range []string{"p50_", "p95_", "p99_", "p999_"} {
			value := quantiles[ranks[i]]
			if math.IsNaN(value) {
				value = 0
			}
			all = append(all, reading{prefix + name, whole(value)})
		}
	}
	return all
}

func (r *Reporter) mntr(status *metrics.Status) string {
	var b strings.Builder
	for _, line := range r.readings(status, r.collect(*status, r.Replica.Inspector().Quotas())) {
		fmt.Fprintf(&b, "zk_%s\t%s\n", line.key, line.value)
	}
	return b.String()
}

func (c *call) monitor() (object, error) {
	fields := object{}
	for _, line := range c.readings(&c.status, c.metricsFor(c.caller, c.status)) {
		fields[line.key] = line.value
	}
	return fields, nil
}
