package store

import "github.com/zabkeeper/zabkeeper/zab/vfs"

// ClientsName is the file beside the snapshots in which a server records its clients. A Store never touches it.
const ClientsName = "zabkeeper.clients" + vfs.PrivateSuffix
