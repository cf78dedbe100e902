// Image builds ZabKeeper's container image without a container engine, and pushes it. `make image`
// and `make image-push` run it. See docs/start/containers.md.
//
// It is a module of its own, so that the product does not depend on what the image needs.
package main

import (
	"errors"
	"fmt"
	"os"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) >= 4 && args[0] == "build":
		return build(args[1], args[2], args[3:])
	case len(args) == 3 && args[0] == "push":
		return push(args[1], args[2])
	}
	return errors.New("the arguments are `build REPOSITORY ARCHIVE ARCHITECTURE...` or `push ARCHIVE REGISTRY/NAME[:TAG]`")
}
