package operate

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabkeeper/zabkeeper/server/control"
)

const (
	// stallLimit is how long a caller may take to log in and send its command, and to accept each Reply.
	stallLimit = 30 * time.Second
	dataChunk  = 256 << 10
)

// An exchange is the server's end of a control connection.
type exchange struct {
	ctx      context.Context // It ends with the connection.
	end      context.CancelFunc
	conn     net.Conn
	requests *bufio.Scanner
	writing  sync.Mutex
	progress atomic.Pointer[control.Progress] // What has not been sent yet.
}

// newExchange does not close conn when it ends. It only lets its deadlines pass, so that its owner can close it in good order.
func newExchange(ctx context.Context, conn net.Conn) *exchange {
	x := &exchange{conn: conn, requests: bufio.NewScanner(conn)}
	x.requests.Buffer(nil, control.MaxRequest)
	x.ctx, x.end = context.WithCancel(ctx)
	_ = conn.SetReadDeadline(time.Now().Add(stallLimit))
	return x
}

// bind makes a read or write that is blocked return when the exchange ends. It returns the function that undoes this.
func (x *exchange) bind() (unbind func()) {
	stop := context.AfterFunc(x.ctx, func() { _ = x.conn.SetDeadline(time.Now()) })
	return func() {
		stop()
		x.end()
	}
}

// next returns false if the connection has ended, or has sent what is no Request.
func (x *exchange) next() (q control.Request, ok bool) {
	if x.ctx.Err() != nil || !x.requests.Scan() || x.requests.Err() != nil {
		return q, false
	}
	if err := json.Unmarshal(x.requests.Bytes(), &q); err != nil {
		return q, x.finish(nil, errors.New("malformed request"))
	}
	return q, true
}

func (x *exchange) send(reply control.Reply) error {
	line, err := json.Marshal(reply)
	if err != nil {
		return err
	}
	x.writing.Lock()
	defer x.writing.Unlock()
	_ = x.conn.SetWriteDeadline(time.Now().Add(stallLimit))
	if err := x.ctx.Err(); err != nil { // This is checked after the deadline is set, which may have undone the one that ends the exchange.
		return err
	}
	if _, err = x.conn.Write(append(line, '\n')); err != nil {
		x.end()
	}
	return err
}

// Write sends Data.
func (x *exchange) Write(b []byte) (written int, err error) {
	for chunk := range slices.Chunk(b, dataChunk) {
		if err := x.send(control.Reply{Data: chunk}); err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}

// finish sends the last Reply to a Request, and reports whether that Request has succeeded.
func (x *exchange) finish(result any, err error) bool {
	var reply control.Reply
	if err == nil {
		reply.Result, err = json.Marshal(result)
	}
	if err != nil {
		reply.Error = &control.Error{Code: control.Failure, Message: err.Error()}
		if coded, ok := errors.AsType[*control.Error](err); ok {
			reply.Error.Code = coded.Code
		}
	}
	return x.send(reply) == nil && err == nil
}

// run answers the connection's command or question.
func (x *exchange) run(s *Service, table map[string]handler, call *Call, q control.Request) {
	answer, known := table[q.Command]
	if !known {
		x.finish(nil, control.Errorf(control.UnknownCommand, "this server's release does not know the command %.40q", q.Command))
		return
	}
	call.Data, call.progress = x, func(p control.Progress) { x.progress.Store(&p) }
	_ = x.conn.SetReadDeadline(time.Time{})
	var helpers sync.WaitGroup
	helpers.Go(func() {
		_, _ = x.conn.Read(make([]byte, 1)) // A caller sends nothing more, so this returns when it hangs up.
		x.end()
	})
	working, done := context.WithCancel(x.ctx)
	helpers.Go(func() { x.keepAlive(working) })
	var result any
	err := s.Pace(x.ctx, call)
	if err == nil {
		result, err = answer(s, x.ctx, call, q.Params)
	}
	done()
	x.finish(result, err)
	_ = x.conn.SetReadDeadline(time.Now())
	helpers.Wait()
}

func (x *exchange) keepAlive(working context.Context) {
	ticks := time.NewTicker(control.KeepAlive)
	defer ticks.Stop()
	for {
		select {
		case <-working.Done():
			return
		case <-ticks.C:
			_ = x.send(control.Reply{Progress: x.progress.Swap(nil)}) // A failure ends the exchange.
		}
	}
}
