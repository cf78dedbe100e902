// Package changes asks a running server what became of znodes, and prints the answer.
package changes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// call shows the file that the server is reading on bar.
func call(ctx context.Context, c client.Control, bar *progress.Bar, command string, params, result any) error {
	var last control.Progress
	c.Progress = func(p control.Progress) {
		if p.Stage != last.Stage || p.Done < last.Done {
			last.Done = 0
			if stage := strings.Map(printable, p.Stage); p.Total == 0 {
				bar.Items(stage, -1)
			} else { // A bar of bytes would show a rate, which a few reports for each file cannot give.
				bar.Items(stage+", in MiB", int(p.Total>>20)+1)
			}
		}
		bar.Add(int(p.Done>>20 - last.Done>>20))
		last = p
	}
	err := c.Call(ctx, command, params, result)
	if errors.Is(err, control.ErrNotOffered) {
		return fmt.Errorf("%w. Only ZabKeeper reads its files for you; on Apache's machine, use `zabkeeper data dump DIR --path PATH` or `zabkeeper export --from DIR`", err)
	}
	return err
}

// Ask takes and returns paths that are relative to the chroot.
func Ask(ctx context.Context, c *client.Control, q control.HistoryQuery, bar *progress.Bar) (h control.ZnodeHistory, err error) {
	path := q.Path
	q.Path = c.ServerPath(path)
	if err := call(ctx, *c, bar, control.History, q, &h); err != nil {
		return h, err
	}
	h.Path = path
	for i := range h.Changes {
		h.Changes[i].Path, _ = c.UserPath(h.Changes[i].Path)
	}
	return h, nil
}

// Value returns a znode's data just before or just after a txn that changed it.
func Value(ctx context.Context, c *client.Control, path, zxid string, before bool, bar *progress.Bar) ([]byte, error) {
	at := control.Point{Zxid: zxid}
	q := control.HistoryQuery{Path: path, Since: at, Until: at, Limit: 1}
	if before { // A multi may change a znode several times.
		q.Limit = control.MaxChanges
	}
	h, err := Ask(ctx, c, q, bar)
	switch {
	case err != nil:
		return nil, err
	case h.Withheld:
		return nil, client.Because(client.NoAuth, errors.New("an ACL kept you from reading the znode then or later"))
	case len(h.Changes) == 0:
		return nil, client.Because(client.NoNode, fmt.Errorf("no change to %s by %s was found that you may see", znode.Quoted(path), zxid))
	case before && h.More:
		return nil, errors.New("that txn changed the znode too often for one answer")
	}
	n, absent := h.Changes[0].After, h.Changes[0].Type == "delete"
	if first := h.Changes[len(h.Changes)-1]; before {
		n, absent = first.Before, first.Type == "create"
	}
	switch {
	case absent:
		return nil, client.Because(client.NoNode, fmt.Errorf("%s did not exist then", znode.Quoted(path)))
	case n == nil || n.DataLength != len(n.Data):
		return nil, errors.New("that value is older than the oldest snapshot")
	}
	return n.Data, nil
}

// LastLoss returns the newest deletion by a client of a znode that an import could bring back, and that is still gone.
func LastLoss(h control.ZnodeHistory) (control.Change, bool) {
	changedSince := map[string]bool{}
	for _, c := range h.Changes {
		byClient := c.Type == "delete" && (c.Cause == "" || c.Cause == control.CauseMulti)
		if byClient && c.Before != nil && c.Before.EphemeralOwner == "" && !changedSince[c.Path] && (c.Path != h.Path || !h.Exists) {
			return c, true
		}
		changedSince[c.Path] = true
	}
	return control.Change{}, false
}

// longestPause is how long a recursive delete is taken to wait between two znodes at most.
const longestPause = 10 * time.Second

// Undo says how to bring back a znode with its subtree. A client deletes a subtree znode by znode, so it looks for the
// first deletion of that run by the same session. Both commands get flags.
func Undo(ctx context.Context, c *client.Control, deletion control.Change, flags []string, bar *progress.Bar) (string, error) {
	first, asOf := deletion, zxidOf(deletion)-1
	q := control.HistoryQuery{Path: deletion.Path, Recursive: true, Limit: control.MaxChanges, MaxData: 1}
	for until, more := zxidOf(deletion), true; more; {
		q.Since, q.Until = control.Point{Time: first.Time.Add(-time.Hour)}, control.Point{Zxid: until.String()}
		h, err := Ask(ctx, c, q, bar)
		if client.CauseOf(err) == client.NoAuth {
			return "", nil
		} else if err != nil {
			return "", err
		}
		more = h.More && len(h.Changes) > 0
		for _, change := range h.Changes {
			own := change.Session == deletion.Session
			if until = zxidOf(change) - 1; first.Time.Sub(change.Time) > longestPause || own && change.Type != "delete" && until < asOf {
				more = false
				break
			}
			if own {
				first, asOf = change, until
			}
		}
	}
	var given string
	for _, flag := range flags {
		given += " " + forShell(flag)
	}
	return fmt.Sprintf("To bring back %s with all that was below it, as the super user:\n  zabkeeper export%s --as-of %v %s | zabkeeper import%[2]s -\n",
		znode.Quoted(deletion.Path), given, asOf, forShell(deletion.Path)), nil
}

func zxidOf(c control.Change) znode.Hex {
	zxid, _ := znode.ParseHex(c.Zxid) // A server has written it.
	return zxid
}

// forShell quotes a path so that it is safe both to print and to paste into bash.
func forShell(path string) string {
	needsQuotes := func(b byte) bool {
		return !strings.ContainsRune("/._-=:,", rune(b)) && (b < '0' || b > '9') && (b|0x20 < 'a' || b|0x20 > 'z')
	}
	if !slices.ContainsFunc([]byte(path), needsQuotes) {
		return path
	}
	if !strings.ContainsAny(path, `'\`) && znode.Quoted(strings.ReplaceAll(path, " ", "")) == strings.ReplaceAll(path, " ", "") {
		return "'" + path + "'"
	}
	var text strings.Builder
	for _, b := range []byte(path) {
		if needsQuotes(b) {
			fmt.Fprintf(&text, `\x%02x`, b)
		} else {
			text.WriteByte(b)
		}
	}
	return "$'" + text.String() + "'"
}

// Walk visits a subtree as it was at some point, and returns the last txn in it. The order is the server's.
func Walk(ctx context.Context, c *client.Control, top string, asOf control.Point, bar *progress.Bar, visit func(znode.Node) error) (string, error) {
	lines, sink := io.Pipe()
	streaming := *c
	streaming.Data = sink
	var done control.Exported
	called := make(chan struct{})
	go func() {
		defer close(called)
		sink.CloseWithError(call(ctx, streaming, bar, control.ExportAsOf, control.ExportQuery{Path: c.ServerPath(top), AsOf: asOf}, &done))
	}()
	var err error
	for decoder := json.NewDecoder(lines); err == nil; {
		var n control.PastZnode
		if err = decoder.Decode(&n); err == nil {
			path, _ := c.UserPath(n.Path)
			owner, _ := znode.ParseHex(n.EphemeralOwner) // It is 0 if there is none.
			// A Stat's cversion counts both the creation and the deletion of children.
			stat := proto.Stat{Cversion: 2 * n.Sequence, EphemeralOwner: proto.SessionID(owner)}
			err = visit(znode.Node{Path: path, Data: n.Data, ACL: aclOf(&n), Stat: stat, Container: n.Container, TTL: n.TTL})
		}
	}
	lines.Close()
	if <-called; err == io.EOF { //nolint:errorlint // A lost connection wraps EOF too.
		return done.Zxid, nil
	}
	return "", err
}

func aclOf(n *control.PastZnode) (acl []znode.ACL) {
	for _, entry := range n.ACL {
		acl = append(acl, znode.ACL{Perms: proto.Perms(entry.Perms), ID: proto.ID{Scheme: entry.Scheme, ID: string(entry.ID)}})
	}
	return acl
}
