package datatree

import "github.com/zabkeeper/zabkeeper/jute/proto"

// CountEphemerals returns how many znodes a session owns.
func (t *Tree) CountEphemerals(session proto.SessionID) int {
	if owned := t.ephemerals[session]; owned != nil {
		return owned.Len()
	}
	return 0
}
