// Package conformance holds no code. The packages below it test a whole ZabKeeper from the outside, and each is named
// for what it shows. A new test goes into the package whose line here describes it.
//
// These run servers inside the test's process. They need only Go, and `make test` runs them:
//
//	protocol      One server keeps to the client protocol, byte by byte.
//	ensemble      Several servers elect, replicate and reconfigure over real sockets.
//	gozk          The client go-zookeeper works, and so do the classic recipes that are built on it.
//	manual        The manual's links and commands exist.
//
// These run the built binary. They are behind the build tag conformance, and `make conformance` fetches their tools
// and runs them:
//
//	clients       The Java, C, Python and Node.js clients, Curator and zkCli work, also through a failover.
//	continuity    Clients keep their connections, writes, events and locks through the loss of a leader.
//	differential  Random requests get the same replies from ZabKeeper as from Apache.
//	mixed         ZabKeeper, its last release and Apache serve together in one ensemble.
//	durability    Acknowledged writes survive kills, damaged files, full disks and a swap with Apache.
//	nemesis       Clients see a correct history while random faults hit an ensemble.
//	security      TLS, SASL, the audit log and the limits keep strangers out. Its quick tests need only Go.
//	monitoring    The four-letter words, admin commands, metrics, alerts and status page tell the truth.
//	deployment    Scripts, containers and signals start and stop a server, and `status` and `check` report on it.
//	incident      The operator's commands tell who holds, changed and loads what, and obey only an administrator.
//	maintenance   An operator can back up, restore, repair and grow an ensemble.
//	install       The packages and tarballs install and serve.
//
// These have a make target of the same name:
//
//	apps          Kafka, Solr and BookKeeper run on an ensemble.
//	clickhouse    ClickHouse finds and uses Keeper's extensions, also through a failover and a swap with Apache.
//	kubernetes    The chart and the image go through an ensemble's life on a cluster with real kubelets.
//	image         The image is reproducible, and runs under bubblewrap as any user. `make kubernetes` runs this too.
//	steady        Full load, snapshots and short pauses cause no election.
//	mutants       The tests catch deliberate bugs.
//	bench         The benchmark, which compares ZabKeeper with Apache.
//
// Helpers that several packages share are under internal, and tools pins the versions of the programs that tests run.
package conformance
