package frontend

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file decodes frames on the connection's goroutine, and settles those that can be refused at once.

func (c *Client) decodeHandshake(q *request, frame []byte) error {
	connect, err := proto.DecodeConnectRequest(bytes.Clone(frame))
	if errors.Is(err, errors.ErrUnsupported) {
		return err
	} else if err != nil {
		return fmt.Errorf("malformed handshake: %w", err)
	}
	c.longXids = connect.LongXids
	q.Op, q.connect, c.greeted = proto.OpCreateSession, &connect, true
	return nil
}

func (c *Client) decode(q *request, frame []byte) error {
	r := jute.NewReader(frame)
	xid, op := c.ReadHeader(&r)
	if r.Err() != nil {
		return fmt.Errorf("malformed request: %d bytes are too few for a header", len(frame))
	}
	features := c.features()
	q.xid, q.keeper = xid, features != 0
	body := r.Rest()
	switch {
	case !q.keeper:
	case op == proto.OpMultiRead && len(body) > largeReadBytes:
		c.decodeLargeRead(q, body)
		return nil
	case op != proto.OpMultiRead && int64(len(frame)) > c.reader.options.MaxBuffer:
		return c.refuseOversized(q, op)
	}
	if op.IsWrite() || op == proto.OpSync {
		body = bytes.Clone(body) // The frame's memory is reused before it commits.
		q.body = body
	}
	err := q.DecodeWith(features, op, body)
	switch {
	case op == proto.OpAuth || op == proto.OpSASL:
		if err == nil && op == proto.OpSASL && q.Data == nil {
			err = errors.New("null token")
		}
		if err != nil {
			return fmt.Errorf("malformed request of type %d: %w", op, err)
		}
		if op == proto.OpSASL {
			c.stepSASL(q)
		} else {
			c.authenticate(q)
		}
	case !c.reader.options.Auth.Admits(q.ids):
		c.refuse(q, 0, proto.SessionClosedRequireAuth, "the client has not authenticated")
	case errors.Is(err, proto.ErrUnknownOp):
		c.refuse(q, -1, proto.Unimplemented, "unknown opcode")
	case err != nil:
		// It fails in its turn, and the connection goes on.
	case q.asksForFeatures():
		c.offer(q)
	case op == proto.OpCloseSession:
		c.finished = true
	case op.IsWrite() && c.reader.createsTooDeep(&q.Request):
		q.precomputed = &precomputedReply{zxid: lastApplied, code: proto.BadArguments}
		c.overLimit(&c.reader.stats.OverPathDepth, "refusing a create: its path is over zabkeeper.maxPathDepth")
	case op.IsWrite() && c.reader.options.EagerACLCheck:
		c.checkEagerly(q)
	}
	c.hasAsked = c.hasAsked || op != proto.OpAuth && op != proto.OpSASL && op != proto.OpPing
	return nil
}

// refuseOversized takes a frame of a Keeper connection that is over jute.maxbuffer, and is no multiRead. ClickHouse knows only
// one limit for all requests, so it may send a write of that size too. That fails alone, since a close would end its session.
func (c *Client) refuseOversized(q *request, op proto.OpCode) error {
	if !op.IsWrite() || op == proto.OpCloseSession {
		c.reader.stats.LargeRequests.Add(1)
		return fmt.Errorf("request of type %d is over jute.maxbuffer", op)
	}
	q.Op, q.precomputed = op, &precomputedReply{zxid: lastApplied, code: proto.BadArguments}
	c.overLimit(&c.reader.stats.LargeRequests, "refusing a write: it is over jute.maxbuffer")
	return nil
}

// refuse makes q the connection's last request.
func (c *Client) refuse(q *request, zxid proto.Zxid, code proto.Code, cause string) {
	q.precomputed, c.finished = &precomputedReply{zxid: zxid, code: code, close: true}, true
	c.reader.clientLog.Warn().Stringer("client", c.address).Stringer("session", c.session).Int32("opcode", int32(q.Op)).
		Msg("closing a connection: " + cause)
}

func (c *Client) checkEagerly(q *request) {
	r := c.reader
	shard := r.view.Shard(c.shard)
	shard.RLock()
	defer shard.RUnlock()
	if code := r.view.Tree().EagerCheck(r.options.Auth, q.ids, &q.Request); code != proto.OK {
		q.precomputed = &precomputedReply{code: code}
	}
}
