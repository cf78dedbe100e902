package admin

import "github.com/zabkeeper/zabkeeper/server/internal/metrics"

// A word is a four-letter word. A test compares both tables below with docs/reference/admin.md.
type word struct {
	answer func(*Reporter, *metrics.Status) string
	needs  needs
}

// words has the same answer for stmk as for gtmk, because Reporter.Word has stored the new mask by
// then.
var words = map[string]word{
	"conf": {(*Reporter).conf, needsQuorum},
	"cons": {(*Reporter).cons, needsQuorum},
	"crst": {(*Reporter).crst, needsQuorum},
	"dirs": {(*Reporter).dirs, needsQuorum},
	"dump": {(*Reporter).dump, needsQuorum | needsListingLock},
	"envi": {(*Reporter).envi, 0},
	"gtmk": {(*Reporter).gtmk, 0},
	"hash": {(*Reporter).hash, needsQuorum},
	"isro": {(*Reporter).isro, 0},
	"mntr": {(*Reporter).mntr, needsQuorum},
	"ruok": {(*Reporter).ruok, 0},
	"srst": {(*Reporter).srst, needsQuorum},
	"srvr": {(*Reporter).srvr, needsQuorum},
	"stat": {(*Reporter).stat, needsQuorum},
	"stmk": {(*Reporter).gtmk, 0},
	"wchc": {(*Reporter).wchc, needsQuorum | needsListingLock},
	"wchp": {(*Reporter).wchp, needsQuorum | needsListingLock},
	"wchs": {(*Reporter).wchs, needsQuorum | needsListingLock},

	safetyWord: {(*Reporter).safety, 0},
}

// commands is sorted by name.
var commands = []command{
	{"configuration conf config", (*call).configuration, needsQuorum},
	{"connection_stat_reset crst", (*call).resetConnections, needsQuorum | needsChangeAll},
	{"connections cons", (*call).connections, needsQuorum | needsCaller},
	{"dirs", (*call).dirSizes, needsQuorum},
	{"dump", (*call).sessions, needsQuorum | needsCaller | needsListingLock},
	{"environment env envi", (*call).environment, 0},
	{"get_trace_mask gtmk", (*call).getTraceMask, 0},
	{"hash", (*call).digests, needsQuorum | needsReadAll},
	{"initial_configuration icfg", (*call).initialConfiguration, needsQuorum},
	{"is_read_only isro", (*call).isReadOnly, needsQuorum},
	{"last_snapshot lsnp", (*call).lastSnapshot, needsQuorum},
	{"leader lead", (*call).leader, needsQuorum},
	{"members", (*call).members, 0},
	{"monitor mntr", (*call).monitor, needsQuorum | needsCaller},
	{"observer_connection_stat_reset orst", (*call).resetObservers, needsQuorum | needsChangeAll},
	{"observers obsr", (*call).observers, needsQuorum},
	{"restore rest", (*call).restore, needsQuorum | needsRoot | needsPost},
	{"ruok", func(*call) (object, error) { return nil, nil }, needsQuorum},
	{"server_stats srvr", (*call).serverStats, needsQuorum},
	{"set_trace_mask stmk", (*call).setTraceMask, needsChangeAll},
	{"snapshot snap", (*call).snapshot, needsQuorum | needsRoot},
	{"stat_reset srst", (*call).resetStats, needsQuorum | needsChangeAll},
	{"stats stat", (*call).stats, needsQuorum | needsCaller},
	{"system_properties sysp", (*call).systemProperties, 0},
	{"transfer_leader", (*call).transferLeader, needsIdentity | needsPost},
	{"voting_view", (*call).votingView, needsQuorum},
	{"watch_summary wchs", (*call).watchSummary, needsQuorum | needsListingLock},
	{"watches wchc", (*call).watches, needsQuorum | needsCaller | needsListingLock},
	{"watches_by_path wchp", (*call).watchesByPath, needsQuorum | needsCaller | needsListingLock},
	{"zabstate", (*call).zabState, 0},
}
