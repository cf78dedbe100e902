package operate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/admin"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
)

// This file writes the files of a bundle. Each names what it shows, and never prints a whole structure that may later gain a
// secret or a name.

const (
	maxListedFiles = 10_000
	// To print each goroutine's stack stops the whole process. With more than this many, that could cause an election.
	maxSeparateStacks = 2000
)

func (s *Service) parts() []part {
	profile := func(name string) func(io.Writer) error {
		return func(w io.Writer) error { return pprof.Lookup(name).WriteTo(w, 0) }
	}
	return []part{
		{"version.txt", s.writeVersion},
		{"settings.txt", s.writeSettings},
		{"status.json", s.writeStatus},
		{"metrics.txt", s.WriteRedactedMetrics},
		{"process-metrics.txt", admin.WriteProcessMetrics},
		{"log.jsonl", s.writeLog},
		{"directories.txt", s.writeDirectories},
		{"goroutines.txt", writeStacks},
		{"goroutine.pprof", profile("goroutine")},
		{"heap.pprof", profile("heap")},
	}
}

func (s *Service) writeVersion(w io.Writer) error {
	text := s.Environment() + fmt.Sprintf("processors=%d\nGOMAXPROCS=%d\ntime=%s\n", runtime.NumCPU(), runtime.GOMAXPROCS(0), time.Now().Format(time.RFC3339Nano))
	if build, ok := debug.ReadBuildInfo(); ok {
		// The linker's flags of a program that embeds the server may hold anything.
		build.Settings = slices.DeleteFunc(build.Settings, func(b debug.BuildSetting) bool { return strings.HasSuffix(strings.ToLower(b.Key), "flags") })
		text += "\nBuild:\n" + build.String()
	}
	_, err := io.WriteString(w, text)
	return err
}

func (s *Service) writeSettings(w io.Writer) error {
	latest := s.Upkeep.Reading()
	if latest == nil {
		return errors.New("a Go program has built the settings")
	}
	start := config.ReadingOf(s.Config)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SETTING\tVALUE\tSOURCE")
	atStart := start.Redacted()
	for _, v := range atStart {
		fmt.Fprintf(table, "%s\t%s\t%s\n", v.Setting, v.Value, v.Place)
	}
	if latest != start {
		fmt.Fprintf(table, "\nThose are from the start. The last reload read these instead, and left %q for a restart:\n", latest.NeedRestart(start))
		for _, v := range latest.Redacted() {
			if !slices.Contains(atStart, v) {
				fmt.Fprintf(table, "%s\t%s\t%s\n", v.Setting, v.Value, v.Place)
			}
		}
	}
	return table.Flush()
}

func (s *Service) writeStatus(w io.Writer) error {
	status, levels := s.Status(), s.Upkeep.Logs.Levels()
	p, learners := &status.Peer, []any{}
	for _, l := range status.Learners {
		learners = append(learners, map[string]any{"id": l.ID, "observer": l.Observer, "synced": l.Synced, "acked": l.Acked.String(), "lag": l.Lag})
	}
	probing, cancel := context.WithTimeout(context.Background(), partPatience/2)
	defer cancel()
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	return e.Encode(map[string]any{
		"id": s.Config.ID, "role": status.Role(), "serves": status.Mode != "", "replica_responds": s.Server.Works(probing) == nil,
		"leader": p.Leader, "epoch": p.Epoch, "membership": strings.Fields(status.Membership.String()), "learners": learners,
		"zxid": status.Zxid.String(), "logged": p.Logged.String(), "durable": p.Durable.String(), "applied": p.Applied.String(),
		"damaged": p.Damaged, "waiting": p.Waiting, "handing_over": p.HandingOver, "without_continuity": status.WithoutContinuity(),
		"znodes": status.Counts.Znodes, "sessions": status.Counts.Sessions, "watches": status.Watches, "connections": status.Connections,
		"outstanding": status.Outstanding, "disk_stall_ms": status.DiskStall.Milliseconds(), "uptime_ms": status.Uptime.Milliseconds(),
		"log_level": levels.At(time.Now()).String(),
	})
}

func (s *Service) writeLog(w io.Writer) error {
	var hosts []string
	for _, m := range s.Replica.Membership().Servers() {
		for _, a := range m.Addresses {
			hosts = append(hosts, a.Host)
		}
	}
	_, err := w.Write(s.Upkeep.Logs.Redacted(hosts))
	return err
}

func (s *Service) writeDirectories(w io.Writer) error {
	var text bytes.Buffer
	for _, dir := range slices.Compact([]string{s.Config.Storage.DataDir, s.Config.Storage.DataLogDir}) {
		fmt.Fprintf(&text, "%s:\n", dir)
		listed := 0
		_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error { // Each error goes into the listing.
			var info fs.FileInfo
			if err == nil {
				info, err = entry.Info()
			}
			switch listed++; {
			case listed > maxListedFiles:
				fmt.Fprintln(&text, "There are more.")
				return fs.SkipAll
			case err != nil:
				fmt.Fprintln(&text, err)
				return nil
			}
			fmt.Fprintf(&text, "%v %12d %s %s\n", info.Mode(), info.Size(), info.ModTime().UTC().Format(time.RFC3339), path)
			if entry.IsDir() && path != "." && !strings.HasPrefix(path, "version-2") { // The directory may be shared with anything.
				return fs.SkipDir
			}
			return nil
		})
	}
	_, err := text.WriteTo(w)
	return err
}

// arguments matches those of a call in a stack. They are raw words, which may be a session id or part of a secret.
var arguments = regexp.MustCompile(`(?m)\([^()\n]*\)$`)

func writeStacks(w io.Writer) error {
	if runtime.NumGoroutine() > maxSeparateStacks {
		return pprof.Lookup("goroutine").WriteTo(w, 1) // This form has each stack once, with a count.
	}
	var stacks bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2) // A buffer does not fail.
	_, err := w.Write(arguments.ReplaceAll(stacks.Bytes(), []byte("(...)")))
	return err
}

func profileCPU(ctx context.Context, call *Call, span time.Duration) ([]byte, error) {
	var profile bytes.Buffer
	if err := pprof.StartCPUProfile(&profile); err != nil { // A process has one profiler, whatever it has of servers.
		return nil, err
	}
	profiling, cancel := context.WithTimeout(ctx, span)
	defer cancel()
	for began, ticks := time.Now(), time.Tick(control.KeepAlive); profiling.Err() == nil; {
		call.Progress(control.Progress{Stage: "profiling", Done: int64(time.Since(began) * 100 / span), Total: 100})
		select {
		case <-ticks:
		case <-profiling.Done():
		}
	}
	pprof.StopCPUProfile()
	return profile.Bytes(), ctx.Err()
}
