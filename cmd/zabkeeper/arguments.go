package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

// pathFirst accepts at least one argument and no more than most. It checks and cleans the first as
// a znode's path.
func pathFirst(most int) cobra.PositionalArgs {
	return cobra.MatchAll(cobra.RangeArgs(1, most), func(_ *cobra.Command, args []string) (err error) {
		args[0], err = znode.CleanPath(args[0])
		return err
	})
}

// A pathValue is a flag that holds a znode's path.
type pathValue string

func (p *pathValue) String() string { return string(*p) }
func (*pathValue) Type() string     { return "path" }

func (p *pathValue) Set(text string) error {
	path, err := znode.CleanPath(text)
	*p = pathValue(path)
	return err
}

// openInput opens a file, or the standard input for "-".
func openInput(cmd *cobra.Command, name string) (io.ReadCloser, error) {
	if name == dash {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(name)
}

func fileFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVarP(file, "file", "f", "", "take the data from this `file`; - is the standard input")
}

// dataArgument returns the second argument, or the content of the file.
func dataArgument(cmd *cobra.Command, args []string, file string) ([]byte, error) {
	switch {
	case len(args) > 1 && file != "":
		return nil, errors.New("give the data as an argument or in --file, not both")
	case len(args) > 1:
		return append([]byte{}, args[1]...), nil
	case file == "":
		return []byte{}, nil
	}
	in, err := openInput(cmd, file)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	data, err := io.ReadAll(io.LimitReader(in, client.MaxData+1))
	if len(data) > client.MaxData {
		return nil, fmt.Errorf("the data is longer than %d bytes", client.MaxData)
	}
	return data, err
}
