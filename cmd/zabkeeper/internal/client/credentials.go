package client

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/zabkeeper/zabkeeper/server/config"
	"github.com/zabkeeper/zabkeeper/server/login"
)

// AuthVariable is the environment variable that holds credentials.
const AuthVariable = "ZABKEEPER_AUTH"

const (
	lineForms   = "digest:user:password, sasl:user:password, kerberos, or kerberos:principal:keytab"
	maxAuthFile = 1 << 20
)

// Credentials are the identities in the lines of a file or of AuthVariable.
type Credentials struct {
	Digests []string           // user:password of each.
	User    *config.CallerUser // Nil if no line is for SASL.
}

// ReadCredentials reads the file or, if file is empty, AuthVariable. The file "-" is the standard input.
func ReadCredentials(file string) (c Credentials, err error) {
	text, origin := strings.TrimPrefix(os.Getenv(AuthVariable), "\ufeff"), AuthVariable
	if file != "" {
		if text, err = readAuthFile(file); err != nil {
			return c, err
		}
		origin = file
	}
	if c.Digests, c.User, err = parseLines(text); err != nil {
		return c, fmt.Errorf("%s: %w", origin, err)
	}
	if file != "" && c.Digests == nil && c.User == nil {
		return c, errors.New(file + " is empty: it needs a line " + lineForms)
	}
	return c, nil
}

// Login opens the files that SASL needs. If no line is for SASL, the JAAS file in CLIENT_JVMFLAGS may name such a user.
func (c Credentials) Login(getenv func(string) string) (Login, error) {
	settings, err := config.LoadCallerSASL(c.User, getenv)
	if settings == nil {
		return Login{Digests: c.Digests}, err
	}
	user, err := login.NewUser(*settings)
	if err != nil {
		return Login{}, Because(NoAuth, err)
	}
	return Login{c.Digests, user}, nil
}

// ReadLogin is ReadCredentials, and then Login.
func ReadLogin(file string) (Login, error) {
	c, err := ReadCredentials(file)
	if err != nil {
		return Login{}, err
	}
	return c.Login(os.Getenv)
}

// parseLines quotes no line in an error, because it may be a password.
func parseLines(text string) (digests []string, user *config.CallerUser, err error) {
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line = strings.TrimSpace(line)
		scheme, rest, _ := strings.Cut(line, ":")
		name, secret, isPair := strings.Cut(rest, ":")
		if kind, isFile := strings.CutSuffix(scheme, "-file"); isFile && isPair && (kind == "digest" || kind == "sasl") {
			if secret, err = ReadPassword(secret); err != nil { // The name is left out, since a password may stand in its place.
				return nil, nil, fmt.Errorf("line %d must end in the path of a file with a password: %w", i+1, errors.Unwrap(err))
			}
			scheme, rest = kind, name+":"+secret
		}
		earlier := user
		switch {
		case line == "" || line[0] == '#':
		case scheme == "digest" && isPair:
			digests = append(digests, rest)
		case scheme == "sasl" && name != "" && secret != "":
			user = &config.CallerUser{User: name, Password: secret}
		case scheme == "kerberos" && !isPair:
			user = &config.CallerUser{Principal: name, TicketCache: config.TicketCache(os.Getenv)}
		case scheme == "kerberos" && secret != "":
			if _, err := os.Stat(secret); err != nil { // Its name is left out too, since a password may stand in its place.
				return nil, nil, fmt.Errorf("line %d must end in the path of a keytab: %w", i+1, errors.Unwrap(err))
			}
			user = &config.CallerUser{Principal: name, KeyTab: secret}
		default:
			return nil, nil, fmt.Errorf("line %d is not %s", i+1, lineForms)
		}
		if earlier != nil && earlier != user {
			return nil, nil, fmt.Errorf("line %d is a second one for sasl or kerberos, and a connection logs in with SASL only once", i+1)
		}
	}
	return digests, user, nil
}

// ReadPassword reads a file that holds only a password, as a mounted Secret does. A line's end is no part of it.
func ReadPassword(file string) (string, error) {
	text, err := os.ReadFile(file)
	password := strings.TrimRight(string(text), "\r\n")
	if err == nil && password == "" {
		err = &os.PathError{Op: "read", Path: file, Err: errors.New("the password is empty")}
	}
	return password, err
}

func readAuthFile(name string) (string, error) {
	in := os.Stdin
	if name != "-" {
		f, err := os.Open(name)
		if err != nil {
			return "", err
		}
		defer f.Close()
		in = f
	}
	return ReadText(io.LimitReader(in, maxAuthFile))
}

// ReadText reads UTF-8, or what a byte order mark announces, as Windows writes it.
func ReadText(r io.Reader) (string, error) {
	text, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	return string(text), err
}
