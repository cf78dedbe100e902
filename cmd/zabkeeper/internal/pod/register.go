package pod

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// This file is the only one that calls Kubernetes. It runs in an init container, so that the server has no token.

// A Register keeps, outside the volumes, the fact that a release has had an ensemble. It does so in a ConfigMap that is
// installed empty. The first volume to be written there also makes it immutable, so the API server refuses every other.
type Register struct {
	Server         string // The API server's host and port.
	CredentialsDir string // It has the files token, ca.crt and namespace.
	ConfigMap      string
	IsFirstPod     bool
	Dirs           []string // The data directory, and any other that may have logs.
	Wait           time.Duration
	Say            func(sentence string)
}

// Run gives an empty first pod its permit if the release has had no ensemble. A pod with data, as after a migration or
// a restore, takes that chance away. Only the former depends on an answer.
func (r Register) Run(ctx context.Context) error {
	found, err := hasData(r.Dirs...)
	switch {
	case found:
		if _, err := r.enter(ctx, rand.Text()); err != nil {
			r.Say(fmt.Sprintf("This pod has data, so it starts although the ConfigMap %s could not be told of that: %v", r.ConfigMap, err))
		} else {
			r.Say("This pod has data, and it is on record that the release has had an ensemble.")
		}
		return nil
	case err != nil:
		return err
	case !r.IsFirstPod:
		r.Say("This pod has no data, and is not the one that begins an ensemble.")
		return nil
	}
	// The text is on the volume before it is sent, so that a pod that misses the answer gets the same one again.
	volume, err := request(r.Dirs[0])
	if err != nil {
		return err
	}
	switch isFirst, err := r.enter(ctx, volume); {
	case err != nil:
		return fmt.Errorf("this pod has no data, and cannot find out whether the release has had an ensemble. "+
			"Let it patch the ConfigMap %s, or set the chart's firstStart to manual: %w", r.ConfigMap, err)
	case isFirst:
		r.Say("The release has had no ensemble, so this pod may begin one.")
		return Permit(r.Dirs[0])
	}
	r.Say("This pod has no data, and the release has had an ensemble.")
	return nil
}

// enter reports whether the ConfigMap names that volume now. If not, it names another for good.
func (r Register) enter(ctx context.Context, volume string) (isFirst bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.Wait)
	defer cancel()
	for cause := error(nil); ; time.Sleep(interval) {
		switch isFirst, err = r.patch(ctx, volume); {
		case err == nil:
			return isFirst, nil
		case ctx.Err() != nil:
			return false, cmp.Or(cause, err)
		}
		cause = err
	}
}

func (r Register) patch(ctx context.Context, volume string) (isFirst bool, err error) {
	files := map[string]string{}
	for _, name := range []string{"token", "ca.crt", "namespace"} {
		text, err := os.ReadFile(filepath.Join(r.CredentialsDir, name))
		if err != nil {
			return false, err
		}
		files[name] = strings.TrimSpace(string(text))
	}
	body, err := json.Marshal(map[string]any{"immutable": true, "data": map[string]string{"firstVolume": volume}})
	if err != nil {
		return false, err
	}
	address := url.URL{Scheme: "https", Host: r.Server, Path: "/api/v1/namespaces/" + files["namespace"] + "/configmaps/" + r.ConfigMap}
	call, err := http.NewRequestWithContext(ctx, http.MethodPatch, address.String(), bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	call.Header.Set("Authorization", "Bearer "+files["token"])
	call.Header.Set("Content-Type", "application/merge-patch+json")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(files["ca.crt"])) // If it has none, the handshake fails and says so.
	reply, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}).RoundTrip(call)
	if err != nil {
		return false, fmt.Errorf("the API server at %s: %w", r.Server, err)
	}
	defer reply.Body.Close()
	var status struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(reply.Body, 1<<16)).Decode(&status) // Only a refusal has a message.
	switch {
	case reply.StatusCode == http.StatusOK:
		return true, nil
	case reply.StatusCode == http.StatusUnprocessableEntity && strings.Contains(status.Message, "immutable"):
		return false, nil
	}
	return false, fmt.Errorf("the API server answers %s: %s", reply.Status, status.Message)
}
