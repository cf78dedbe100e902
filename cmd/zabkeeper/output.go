package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

func jsonFlag(cmd *cobra.Command) { cmd.Flags().Bool("json", false, "print JSON") }

func wantsJSON(cmd *cobra.Command) bool {
	wanted, _ := cmd.Flags().GetBool("json")
	return wanted
}

// report prints v as a line of JSON under --json, and otherwise what text writes.
func report(cmd *cobra.Command, v any, text func(io.Writer)) error {
	return reportTo(cmd.OutOrStdout(), cmd, v, text)
}

func reportTo(to io.Writer, cmd *cobra.Command, v any, text func(io.Writer)) error {
	out := bufio.NewWriter(to)
	if !wantsJSON(cmd) {
		text(out)
	} else if err := encodeLine(out, v); err != nil {
		return err
	}
	return out.Flush()
}

func encodeLine(w io.Writer, v any) error { return znode.EncodeLine(w, v) }

// stream prints a line for each value that produce emits.
func stream[T fmt.Stringer](cmd *cobra.Command, produce func(emit func(T) error) error) error {
	out, asJSON := bufio.NewWriter(cmd.OutOrStdout()), wantsJSON(cmd)
	err := produce(func(v T) error {
		if asJSON {
			return encodeLine(out, v)
		}
		_, err := fmt.Fprintln(out, v)
		return err
	})
	if flushErr := out.Flush(); err == nil {
		return flushErr
	}
	return err
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && isatty.IsTerminal(f.Fd())
}

// withBar runs work with a progress bar, if there is a terminal to draw it on.
func withBar[T any](cmd *cobra.Command, work func(*progress.Bar) (T, error)) (T, error) {
	var bar *progress.Bar
	if isTerminal(cmd.ErrOrStderr()) {
		bar = progress.New(cmd.ErrOrStderr())
	}
	defer bar.Clear()
	return work(bar)
}

// withBarBeside is withBar for work that prints as it goes. It draws a bar only if the output goes
// to a regular file, because the bar would mix with lines that reach the same terminal, directly
// or through a pipe.
func withBarBeside(cmd *cobra.Command, work func(*progress.Bar) error) error {
	if f, ok := cmd.OutOrStdout().(*os.File); ok {
		if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
			return work(nil)
		}
	}
	_, err := withBar(cmd, func(bar *progress.Bar) (any, error) { return nil, work(bar) })
	return err
}

// plain quotes text that has unprintable characters, so that text from a server or a file cannot
// control the terminal or break a table.
func plain(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) || !utf8.ValidString(text) {
		return strconv.Quote(text)
	}
	return text
}
