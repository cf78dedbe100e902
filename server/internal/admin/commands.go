package admin

import (
	"encoding/json"
	"net/http"
	"strings"
)

func (r *Reporter) serveCommand(w http.ResponseWriter, req *http.Request) {
	name, ok := strings.CutPrefix(req.URL.Path, r.Config.Admin.CommandURL+"/")
	if !ok {
		http.NotFound(w, req)
		return
	}
	answer := map[string]any{"command": name, "error": nil}
	if name != "ruok" {
		answer["error"] = "Unknown command: " + name
	} else if r.Status().Mode == "" {
		answer["error"] = strings.TrimSpace(notServing)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}
