// Package adminport calls the commands of a server's admin port.
package adminport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
)

// A Caller says which admin port to call, and as whom.
type Caller struct {
	Admin      string      // host:port, or the URL of the commands, or of the one that is called.
	Credential string      // user:password. Without it, the server identifies the caller by address or certificate.
	DialTLS    word.Dialer // If it is nil, an https URL is verified with the system's authorities.
}

// Check returns an error if TLS is wanted and the address rules it out.
func (c Caller) Check() error {
	if c.DialTLS != nil && !strings.HasPrefix(c.url(""), "https://") {
		return fmt.Errorf("--tls needs host:port or an https URL, not %s", c.Admin)
	}
	return nil
}

func (c Caller) url(command string) string {
	url := strings.TrimSuffix(c.Admin, "/")
	switch {
	case strings.Contains(url, "://"):
	case c.DialTLS != nil:
		url = "https://" + url
	default:
		url = "http://" + url
	}
	if strings.Count(url, "/") == 2 {
		url += "/commands"
	}
	name, _, _ := strings.Cut(command, "?")
	return strings.TrimSuffix(url, "/"+name) + "/" + command
}

// Call runs a command, whose name may be followed by a query. It authenticates with the password if there
// is one. Otherwise it tries the caller's address, and then its certificate.
func (c Caller) Call(ctx context.Context, method, command string) (*http.Response, error) {
	if c.Credential != "" {
		return c.callAs(ctx, method, command, "digest "+c.Credential)
	}
	response, err := c.callAs(ctx, method, command, "ip")
	if err == nil && c.DialTLS != nil && Denied(response) {
		response.Body.Close()
		return c.callAs(ctx, method, command, "x509")
	}
	return response, err
}

// Denied reports whether the server has refused the caller's identity.
func Denied(response *http.Response) bool {
	return response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden
}

func (c Caller) callAs(ctx context.Context, method, command, identity string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url(command), nil)
	if err != nil {
		return nil, err
	}
	request.Close = true
	request.Header.Set("Authorization", identity)
	// Neither a redirection nor $HTTP_PROXY, which the default transport obeys, may take the password elsewhere.
	direct := &http.Transport{}
	web := http.Client{Transport: direct, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if c.DialTLS != nil {
		direct.DialTLSContext = func(ctx context.Context, _, addr string) (net.Conn, error) { return c.DialTLS(ctx, addr) }
	}
	response, err := web.Do(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, fmt.Errorf("%w; with --tls, CLIENT_JVMFLAGS names the stores", err)
	} else if err != nil {
		return nil, fmt.Errorf("%w; the address must be that of the admin server (admin.serverPort), not the client port", err)
	}
	return response, nil
}
