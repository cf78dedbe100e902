package harness

import "fmt"

// In a Network, member V knows member M by the address 127.77.V.M. So M listens on 127.77.M.M, and every other such
// address is a proxy that serves one pair of members.
//
// A reconfig gives all members the same server lines, which would bypass the proxies. So the proxies translate V
// wherever an address appears in the stream, as a NAT does for FTP. That is safe because no checksum between peers
// covers the address.
const hostPrefix = "127.77."

func host(viewer, s *Server) string { return fmt.Sprintf("%s%d.%d", hostPrefix, viewer.ID, s.ID) }

// translator returns a function that turns every address in a stream into the one that this viewer knows.
func translator(viewer int) func([]byte) {
	matched := 0
	return func(chunk []byte) {
		for i, b := range chunk {
			switch {
			case matched == len(hostPrefix):
				chunk[i], matched = byte('0'+viewer), 0
			case b == hostPrefix[matched]:
				matched++
			case b == hostPrefix[0]:
				matched = 1
			default:
				matched = 0
			}
		}
	}
}
