package backup

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/history"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// receive is download for a control connection.
func (r Request) receive(ctx context.Context, to io.Writer, taken *Taken, o history.Options) error {
	var sent control.Snapshot
	o.Progress.Bytes("receiving", -1)
	c := client.Control{Target: *r.Member, Data: io.MultiWriter(to, o.Progress)}
	err := c.Call(ctx, control.Backup, nil, &sent)
	switch refusal, _ := errors.AsType[*control.Error](err); {
	case refusal != nil && refusal.Code == control.TooSoon:
		return errBusy
	case refusal != nil && refusal.Code == control.NoAuth && r.Member.Login.IsEmpty():
		return fmt.Errorf("%w; give the identity in %s or --auth-file", err, client.AuthVariable)
	case errors.Is(err, control.ErrNotOffered):
		return fmt.Errorf("%w, or name its admin port before the file, as in `zabkeeper backup zk1:8080 FILE`", err)
	case err != nil:
		return err
	}
	taken.Bytes = sent.Bytes
	taken.Zxid, err = znode.ParseHex(sent.Zxid)
	return err
}
