package control

import "time"

// Bundle is the command that collects what a bug report needs. It takes BundleOptions, and returns Bundles.
const Bundle = "bundle"

// MaxCPUProfile bounds BundleOptions.CPUProfile.
const MaxCPUProfile = time.Minute

// BundleOptions say what a bundle has besides its usual files.
type BundleOptions struct {
	CPUProfile time.Duration `json:"cpu_profile_ns"` // How long to profile; 0 for no profile.
}

// Bundles has the share of every member that has answered.
type Bundles struct {
	Members []MemberBundle `json:"members"`
	Unseen  []Unseen       `json:"unseen"`
	// ClientAddresses has host:port for each member whose server line has a client port.
	ClientAddresses map[int64]string `json:"client_addresses"`
}

// A MemberBundle holds no secret, no name or data of a znode, and no identity, address or session id of a client.
type MemberBundle struct {
	ID      int64             `json:"id"`
	Files   map[string][]byte `json:"files"`
	Missing map[string]string `json:"missing"` // The reason for each file that is not there.
}
