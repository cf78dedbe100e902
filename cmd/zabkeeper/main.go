// Command zabkeeper is a drop-in replacement for the Apache ZooKeeper server.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/server"
)

// statusUsage is Apache's exit status for wrong arguments or settings.
const statusUsage = 2

func main() {
	status := 0
	root := &cobra.Command{
		Use:     "zabkeeper",
		Short:   "A drop-in replacement for the Apache ZooKeeper server",
		Version: server.Version,
	}
	root.AddCommand(serveCommand(&status))
	if root.Execute() != nil {
		status = statusUsage
	}
	os.Exit(status)
}
