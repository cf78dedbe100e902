package subtree

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

// This file parses one line of an export. It decodes one field at a time, so that an error can
// speak of the format's fields and not of Go's types.

const maxTTL = 1<<40 - 1

func parse(text []byte) (l Line, err error) {
	fields, err := parseObject(text)
	if err != nil {
		return l, err
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if err := l.set(name, fields[name]); err != nil {
			return l, err
		}
	}
	switch {
	case l.Path == "":
		return l, errors.New("it has no path")
	case l.Text != nil && l.Base64 != nil:
		return l, errors.New("it has both data and data_base64")
	case len(l.Bytes()) > client.MaxData:
		return l, fmt.Errorf("its data is longer than %d bytes", client.MaxData)
	case len(l.ACL) == 0:
		return l, errors.New(`it has no acl; the open one is ["world:anyone:cdrwa"]`)
	case l.TTL > 0 && l.Container:
		return l, errors.New("a container cannot have ttl_ms")
	}
	l.Path, err = znode.CleanPath(l.Path)
	return l, err
}

func parseObject(text []byte) (fields map[string]json.RawMessage, err error) {
	if !utf8.Valid(text) {
		return nil, errors.New("it is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	err = decoder.Decode(&fields)
	switch syntax, isSyntax := errors.AsType[*json.SyntaxError](err); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("it is cut short: each line must be one whole JSON object")
	case isSyntax:
		return nil, fmt.Errorf("it is not JSON at byte %d", syntax.Offset)
	case err != nil || fields == nil:
		return nil, errors.New("it is not a JSON object: each line must be one")
	case decoder.InputOffset() < int64(len(text)):
		return nil, errors.New("something follows the JSON object")
	}
	return fields, nil
}

// set decodes one field. It treats null as if the field were absent. Its errors quote no value,
// because a value may be a secret.
func (l *Line) set(name string, value json.RawMessage) error {
	decode := func(to any, wanted string) error {
		if json.Unmarshal(value, to) != nil {
			return fmt.Errorf("%s must be %s", name, wanted)
		}
		return nil
	}
	switch name {
	case "path":
		return decode(&l.Path, "text in quotes")
	case "data":
		return decode(&l.Text, "text in quotes")
	case "data_base64":
		return decode(&l.Base64, "base64 in quotes, with its padding")
	case "container":
		return decode(&l.Container, "true or false, without quotes")
	case "ttl_ms":
		return setWhole(&l.TTL, name, value, maxTTL)
	case "sequence":
		return setWhole(&l.Sequence, name, value, math.MaxInt32)
	case "acl":
		var entries []string
		if err := decode(&entries, `a list of texts, such as ["world:anyone:cdrwa"]`); err != nil {
			return err
		}
		l.ACL = make([]znode.ACL, len(entries))
		for i, entry := range entries {
			if err := l.ACL[i].UnmarshalText([]byte(entry)); err != nil {
				return err
			}
		}
		return nil
	}
	return fmt.Errorf("it has the unknown field %.50q; the fields are path, data, data_base64, acl, container, ttl_ms and sequence", name)
}

// setWhole decodes a whole number, which may be written as 3.0 or 3e0 too. JSON has only one kind
// of number, and tools that rewrite a file choose their own form for it.
func setWhole[T int32 | int64](to *T, name string, value json.RawMessage, most T) error {
	if string(value) == "null" {
		return nil
	}
	n, err := strconv.ParseFloat(string(value), 64)
	if err != nil || n != math.Trunc(n) || n < 0 || n > float64(most) {
		return fmt.Errorf("%s must be a whole number from 0 to %d, without quotes", name, most)
	}
	*to = T(n)
	return nil
}
