// Package audit keeps the audit log, in Apache's format.
package audit

import (
	"strconv"
	"time"
	"unicode/utf8"
)

// The values of Event.Result.
const (
	Success = "success"
	Failure = "failure"
	Invoked = "invoked"
)

// An Event is one line. Empty fields are left out.
type Event struct {
	Session, User, IP, Operation, Znode, ZnodeType, ACL, Result string

	// Apache has no such fields.
	Leader string // The id of the member that was asked to lead.
	Target string // What another of the operator's commands was about, such as a session.
}

// Append appends the line, with the prefix that Apache's Slf4jAuditLogger gets from its default
// logging configuration.
func (e *Event) Append(b []byte, at time.Time) []byte {
	b = append(at.AppendFormat(b, "2006-01-02 15:04:05,000"), " INFO audit.Slf4jAuditLogger: "...)
	for _, field := range [...]struct{ name, value string }{
		{"session=", e.Session}, {"user=", e.User}, {"ip=", e.IP}, {"operation=", e.Operation},
		{"znode=", e.Znode}, {"znode_type=", e.ZnodeType}, {"acl=", e.ACL}, {"leader=", e.Leader}, {"target=", e.Target},
	} {
		if field.value != "" {
			b = append(appendText(append(b, field.name...), field.value), '\t')
		}
	}
	return append(append(append(b, "result="...), e.Result...), '\n')
}

// appendText escapes invisible characters, so that a value cannot end its field or its line.
func appendText(b []byte, text string) []byte {
	for _, c := range text {
		if strconv.IsGraphic(c) {
			b = utf8.AppendRune(b, c)
		} else {
			quoted := strconv.QuoteRune(c)
			b = append(b, quoted[1:len(quoted)-1]...)
		}
	}
	return b
}
