// Package gozk tests ZabKeeper with the client github.com/go-zookeeper/zk: each
// of its calls, and the classic uses of ZooKeeper, which are in internal/recipe.
// The servers run inside the test, so it needs only Go.
package gozk
