package inspect

import (
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
)

// Sessions returns the global sessions, with their timeouts in milliseconds.
func (in *Inspector) Sessions() map[proto.SessionID]int32 {
	return view.Read(in.View, func() map[proto.SessionID]int32 { return in.View.Tree().Sessions() })
}
