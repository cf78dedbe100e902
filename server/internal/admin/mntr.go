package admin

import (
	"fmt"
	"strings"

	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab"
)

func (r *Reporter) facts(status metrics.Status) []metrics.Fact {
	status.OpenFiles, status.MaxFiles = fileDescriptors()
	return r.Stats.Facts(status)
}

func (r *Reporter) mntr(status metrics.Status) string {
	if status.Mode == "" {
		return notServing
	}
	var b strings.Builder
	fmt.Fprintf(&b, "zk_version\t%s\nzk_server_state\t%s\n", fullVersion(), status.Mode)
	peerStates := map[zab.Role]string{zab.Leading: "leading", zab.Following: "following", zab.Observing: "observing"}
	if state := peerStates[status.Peer.Role]; status.Ensemble && state != "" {
		fmt.Fprintf(&b, "zk_peer_state\t%s - broadcast\n", state)
	}
	for _, f := range r.facts(status) {
		switch t := f.Totals; {
		case f.Kind == metrics.KindSummary:
			fmt.Fprintf(&b, "zk_avg_%[1]s\t%[2]s\nzk_min_%[1]s\t%[3]d\nzk_max_%[1]s\t%[4]d\nzk_cnt_%[1]s\t%[5]d\nzk_sum_%[1]s\t%[6]d\n",
				f.Name, decimal(t.Average()), int64(t.Min), int64(t.Max), t.Count, int64(t.Sum))
		case f.Name == "avg_latency":
			fmt.Fprintf(&b, "zk_%s\t%s\n", f.Name, decimal(f.Value))
		default:
			fmt.Fprintf(&b, "zk_%s\t%d\n", f.Name, int64(f.Value))
		}
	}
	return b.String()
}
