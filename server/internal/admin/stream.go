package admin

import (
	"io"
	"net/http"
	"slices"
	"time"
)

// stream returns the request's body and the response as one stream. On it, admin.idleTimeout limits
// each pause, and not the whole transfer.
func (c *call) stream() io.ReadWriter { return idleLimited{c} }

type idleLimited struct{ *call }

func (p idleLimited) deadline() time.Time {
	if p.Config.Admin.IdleTimeout == 0 {
		return time.Time{}
	}
	return time.Now().Add(p.Config.Admin.IdleTimeout)
}

func (p idleLimited) Read(b []byte) (int, error) {
	_ = http.NewResponseController(p.w).SetReadDeadline(p.deadline())
	return p.req.Body.Read(b)
}

func (p idleLimited) Write(b []byte) (written int, err error) {
	for chunk := range slices.Chunk(b, 64<<10) {
		_ = http.NewResponseController(p.w).SetWriteDeadline(p.deadline())
		n, err := p.w.Write(chunk)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
