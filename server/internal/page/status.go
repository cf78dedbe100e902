package page

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/admin"
	"github.com/zabkeeper/zabkeeper/server/internal/operate"
)

// status serves the state of the server and of its ensemble, and the server's new samples. It also answers without
// a quorum. Anyone may have it, as with the admin commands monitor and members.
func (p *Page) status(r *http.Request) (any, error) {
	// This may wait, so it comes before what the server says of itself.
	e, err := p.health.get(struct{}{}, func() (control.EnsembleStatus, error) {
		return p.server.Ensemble(p.running, new(operate.Call), struct{}{})
	})
	var after int64
	if r.FormValue("run") == p.run {
		after, _ = strconv.ParseInt(r.FormValue("after"), 10, 64) // An invalid number gives 0, which asks for all samples.
	}
	samples, s := p.samples.after(after), p.server.Status()
	answer := map[string]any{
		"run": p.run, "version": admin.Version, "uptimeMs": s.Uptime.Milliseconds(), "samples": samples,
		"role": s.Role(), "zxid": s.Zxid.String(), "outstanding": s.Outstanding,
		"znodes": s.Counts.Znodes, "ephemerals": s.Counts.Ephemerals, "dataBytes": s.Counts.DataBytes,
	}
	var free []float64
	for _, dir := range p.server.FreeBytes() {
		free = append(free, dir.Value)
	}
	if len(free) > 0 {
		answer["freeBytes"] = slices.Min(free)
	}
	if s.Ensemble {
		answer["id"] = fmt.Sprint(p.server.Config.ID)
	}
	if err == nil {
		answer["ensemble"], answer["verdict"] = e, judge(&e)
	}
	return answer, nil
}
