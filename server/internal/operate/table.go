package operate

import "github.com/zabkeeper/zabkeeper/server/control"

// commands are what a caller on the client port may send. They are sorted by name.
var commands = map[string]handler{
	control.AnnounceReconfig: handle((*Service).announceReconfig),
	control.DiskUsage:        handle((*Service).Usage),
	control.Ensemble:         handle((*Service).Ensemble),
	control.ExportAsOf:       handle((*Service).exportAsOf),
	control.History:          handle((*Service).History),
	control.Top:              handle((*Service).Top),
	control.Verify:           handle((*Service).Verify),
	control.WhoAmI:           handle((*Service).whoAmI),
}

// questions are what another member may send to the election port. They are sorted by name.
var questions = map[string]handler{
	askBuckets:       handle((*Service).listBuckets),
	askClients:       handle((*Service).recorded),
	askExport:        handle((*Service).exportFiles),
	askFollowClients: handle((*Service).followClients),
	askFreeze:        handle((*Service).freezeTree),
	askHealth:        handle((*Service).health),
	askHistory:       handle((*Service).searchFiles),
	askLoad:          handle((*Service).recordedLoad),
	askMostWatched:   handle((*Service).mostWatched),
	askSums:          handle((*Service).sumTree),
	askThaw:          handle((*Service).thawTree),
	askReach:         handle((*Service).reach),
	askWatches:       handle((*Service).countWatches),
}
