package operate

import "github.com/zabkeeper/zabkeeper/server/control"

// commands are what a caller on the client port may send. They are sorted by name.
var commands = map[string]handler{
	control.AnnounceReconfig: handle((*Service).announceReconfig),
	control.Backup:           handle((*Service).backup),
	control.Bundle:           handle((*Service).bundle),
	control.CloseSession:     handle((*Service).CloseSession),
	control.DiskUsage:        handle((*Service).Usage),
	control.Ensemble:         handle((*Service).Ensemble),
	control.ExportAsOf:       handle((*Service).exportAsOf),
	control.History:          handle((*Service).History),
	control.LogLevel:         handle((*Service).logLevel),
	control.Owner:            handle((*Service).currentOwner),
	control.RecordBackup:     handle((*Service).recordBackup),
	control.Reload:           handle((*Service).reload),
	control.Sessions:         handle((*Service).sessions),
	control.Top:              handle((*Service).Top),
	control.TransferLeader:   handle((*Service).transferLeader),
	control.Verify:           handle((*Service).Verify),
	control.WhoAmI:           handle((*Service).whoAmI),
}

// questions are what another member may send to the election port. They are sorted by name.
var questions = map[string]handler{
	askBuckets:       handle((*Service).listBuckets),
	askBundle:        handle((*Service).ownBundle),
	askClients:       handle((*Service).recorded),
	askEvict:         handle((*Service).evict),
	askExport:        handle((*Service).exportFiles),
	askFollowClients: handle((*Service).followClients),
	askFreeze:        handle((*Service).freezeTree),
	askHealth:        handle((*Service).health),
	askHistory:       handle((*Service).searchFiles),
	askLoad:          handle((*Service).recordedLoad),
	askLogLevel:      handle((*Service).ownLogLevel),
	askMostWatched:   handle((*Service).mostWatched),
	askReach:         handle((*Service).reach),
	askRecordBackup:  handle((*Service).ownRecordBackup),
	askReload:        handle((*Service).ownReload),
	askSessions:      handle((*Service).servedSessions),
	askSums:          handle((*Service).sumTree),
	askThaw:          handle((*Service).thawTree),
	askTransfer:      handle((*Service).handOver),
	askWatches:       handle((*Service).countWatches),
}
