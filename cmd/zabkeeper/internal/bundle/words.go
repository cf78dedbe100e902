package bundle

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// words are those that show no client and no znode, but for some lines of mntr.
var words = []string{"conf", "dirs", "envi", "isro", "mntr", "srvr"}

// addWords covers the members that take no control connections. Their addresses come from their server lines, or else from
// the command line.
func (b *Bundle) addWords(ctx context.Context, c *client.Control, addresses map[int64]string) {
	var asked []string
	cover := func(addr string, id *int64) {
		asked = append(asked, addr)
		share := askWords(ctx, c, addr)
		if told, err := strconv.ParseInt(word.Fields(string(share.content["conf.txt"]), "=")["serverId"], 10, 64); id == nil && err == nil {
			id = &told
		}
		share.Directory = fmt.Sprint("address-", len(asked))
		if id != nil {
			share.Directory = directory(*id)
		}
		if len(share.content) == 0 || slices.ContainsFunc(b.Shares, func(s Share) bool { return s.Directory == share.Directory }) {
			return
		}
		b.add(share)
		b.Unseen = slices.DeleteFunc(b.Unseen, func(u control.Unseen) bool { return id != nil && u.ID == *id })
	}
	lacks := func(u control.Unseen) bool { return u.Lacks }
	hasControl := len(b.Shares) > 0
	for _, u := range slices.Clone(b.Unseen) {
		if addr := addresses[u.ID]; u.Lacks && addr != "" {
			cover(addr, &u.ID)
		}
	}
	for _, addr := range c.Servers {
		if !slices.Contains(asked, addr) && (!hasControl || slices.ContainsFunc(b.Unseen, lacks) && lacksControl(ctx, c, addr)) {
			cover(addr, nil)
		}
	}
	if slices.ContainsFunc(b.Unseen, lacks) {
		b.Notes = append(b.Notes, "For the words of a member whose server line has no client port, add its address to --server.")
	}
}

func lacksControl(ctx context.Context, c *client.Control, addr string) bool {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	socket, err := c.Dial(ctx, addr)
	if err != nil {
		return false
	}
	defer socket.Close()
	_, err = control.Open(ctx, socket, c.Timeout)
	return errors.Is(err, control.ErrNotOffered)
}

func askWords(ctx context.Context, c *client.Control, addr string) Share {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	answers, errs := make([]string, len(words)), make([]error, len(words))
	var asking sync.WaitGroup
	for i, w := range words {
		asking.Go(func() { answers[i], errs[i] = c.Dial.Ask(ctx, addr, w) })
	}
	asking.Wait()
	share := Share{FromWords: true, Missing: map[string]string{}, content: map[string][]byte{}}
	for i, w := range words {
		if socket, ok := errors.AsType[*net.OpError](errs[i]); ok { // Its text has the caller's own address.
			errs[i] = socket.Err
		}
		if errs[i] != nil {
			share.Missing[w+".txt"] = errs[i].Error()
			continue
		}
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(answers[i])), func(line string) bool { return strings.Contains(line, "_per_namespace") })
		share.content[w+".txt"] = []byte(strings.Join(lines, ""))
	}
	return share
}
