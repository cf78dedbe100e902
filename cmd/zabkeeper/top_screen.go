package main

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/screen"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// This file is top on a terminal.

const (
	ctrlC, ctrlD = 3, 4
	topKeys      = "q quits. Sort by: a all requests, r reads, w writes, f refused, b bytes, e events\n"
)

var orderOfKey = map[byte]string{
	'a': control.ByRequests, 'r': control.ByReads, 'w': control.ByWrites, 'f': control.ByRefused, 'b': control.ByBytes, 'e': control.ByEvents,
}

// A takenSample is the outcome of loadSampler.take.
type takenSample struct {
	loadReport
	order string
	err   error
}

// showLoad refreshes the screen until it is told to end. A failure of the first sample ends it too. A later one is only
// shown, since servers come and go during an incident. With fit, the lists get as many rows as there is room for.
func showLoad(ctx context.Context, s *loadSampler, q control.TopQuery, out *os.File, fit bool) error {
	display := screen.Open(os.Stdin, out)
	defer display.Close()
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	var taking sync.WaitGroup
	defer taking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// A sample is taken on a goroutine of its own, so that the keys work while a server hangs.
	taken, due := make(chan takenSample, 1), time.After(0)
	var last takenSample
	for {
		_, height := display.Size()
		if err := display.Draw(last.text(height)); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case key, open := <-display.Keys():
			if !open || key == 'q' || key == ctrlC || key == ctrlD {
				return nil
			}
			if order, known := orderOfKey[key]; known {
				if q.Order = order; due != nil {
					due = time.After(0)
				}
			}
		case <-resized:
		case <-due:
			if due = nil; fit {
				q.Limit = last.rowsFor(height)
			}
			asked := q
			taking.Go(func() {
				sample, err := s.take(ctx, asked)
				taken <- takenSample{sample, asked.Order, err}
			})
		case next := <-taken:
			due = time.After(s.interval)
			switch {
			case ctx.Err() != nil:
			case next.err != nil && last.Time.IsZero():
				return next.err
			case next.err != nil:
				last.err = next.err
			default:
				if last = next; last.order != q.Order {
					due = time.After(0)
				}
			}
		}
	}
}

func (t *takenSample) text(height int) string {
	if t.Time.IsZero() {
		return "Asking the ensemble. q quits."
	}
	var text strings.Builder
	if t.err != nil {
		text.WriteString("This is out of date: " + plain(t.err.Error()) + "\n")
	}
	t.print(&text, t.order)
	lines := strings.SplitAfter(text.String(), "\n")
	return strings.Join(lines[:max(min(len(lines), height-1), 1)], "") + topKeys
}

// rowsFor shares the lines among the three lists, after what this sample has taken for all else.
func (t *takenSample) rowsFor(height int) int {
	others := 15
	if t.Load != nil {
		var text strings.Builder
		t.print(&text, t.order)
		others = 1 + strings.Count(text.String(), "\n") - len(t.Paths) - len(t.Clients) - len(t.Sessions)
	}
	return min(max((height-others)/3, 2), control.MaxRows)
}
