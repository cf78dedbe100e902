// Package clickhouse runs ClickHouse, with its own ZooKeeper client, on ZabKeeper.
//
// Its tests are behind the build tag apps, and `make clickhouse` fetches the engine and runs them. The engine is the
// embedded one from the Python package chdb-core, in a process for each replica. What it lacks of ClickHouse's server is
// supplied by interserver.py and startup.py, which need Linux on x86-64.
//
// Only an older version sends filteredList, so one test runs that. The engine has no caller of tryRemove or
// listRecursive, and no known statement sets a watch in a multiRead. Only the tests in package protocol show those three.
package clickhouse
