package kube

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

var errNotFound = errors.New("not found")

// object is an object on its way to the API server.
type object = map[string]any

// Metadata is the part that all objects have.
type Metadata struct {
	Name, Namespace, UID string
	Generation           int
	DeletionTimestamp    string
	Labels               map[string]string
}

// api is a client of the API server. Kubernetes' own would bring dozens of modules into the product's go.mod.
type api struct{ client *http.Client }

func newAPI() (*api, error) {
	cert, err := os.ReadFile("/run/certs/apiserver.crt")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert)
	return &api{&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}}, err
}

// open sends a request for a path such as "pods" or "pods/name". An empty namespace means all of them, or none.
func (a *api) open(method, namespace, path string, body []byte) (io.ReadCloser, error) {
	group := "api/v1"
	switch path[:strings.IndexAny(path+"/", "/?")] {
	case "statefulsets", "deployments", "controllerrevisions":
		group = "apis/apps/v1"
	case "jobs", "cronjobs":
		group = "apis/batch/v1"
	case "poddisruptionbudgets":
		group = "apis/policy/v1"
	case "endpointslices":
		group = "apis/discovery.k8s.io/v1"
	case "networkpolicies":
		group = "apis/networking.k8s.io/v1"
	case "storageclasses":
		group = "apis/storage.k8s.io/v1"
	}
	if namespace != "" {
		group += "/namespaces/" + namespace
	}
	request, err := http.NewRequest(method, "https://"+nodeIP+":6443/"+group+"/"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer test"}, "Content-Type": {"application/json"}}
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, fmt.Errorf("%s: %w", path, errNotFound)
	}
	reason, _ := io.ReadAll(response.Body)
	return nil, fmt.Errorf("%s %s: %s", method, path, reason)
}

func (a *api) get(namespace, path string, into any) error {
	body, err := a.open(http.MethodGet, namespace, path, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	return json.NewDecoder(body).Decode(into)
}

// create makes an object that belongs to no namespace.
func (a *api) create(resource string, o object) error {
	text, err := json.Marshal(o)
	if err != nil {
		return err
	}
	body, err := a.open(http.MethodPost, "", resource, text)
	if err != nil {
		return err
	}
	return body.Close()
}

func (a *api) delete(path string) error {
	body, err := a.open(http.MethodDelete, "", path, nil)
	if err != nil {
		return err
	}
	return body.Close()
}

// watch follows a resource in all namespaces. The function that it returns lists the objects, always in one order.
func watch[T any](a *api, resource string) func() []T {
	var mu sync.Mutex
	objects := map[string]T{}
	go func() {
		// Each watch begins with all objects, and lasts for longer than any run of the tests.
		for ; ; time.Sleep(pollPause) {
			body, err := a.open(http.MethodGet, "", resource+"?watch=true&timeoutSeconds=86400&resourceVersion=0", nil)
			if err != nil {
				continue
			}
			mu.Lock()
			clear(objects)
			mu.Unlock()
			for events := json.NewDecoder(body); ; {
				var event struct {
					Type   string
					Object json.RawMessage
				}
				var head struct{ Metadata Metadata }
				var value T
				if events.Decode(&event) != nil || event.Type == "ERROR" {
					break
				}
				if err := errors.Join(json.Unmarshal(event.Object, &head), json.Unmarshal(event.Object, &value)); err != nil {
					panic(err)
				}
				mu.Lock()
				objects[head.Metadata.UID] = value
				if event.Type == "DELETED" {
					delete(objects, head.Metadata.UID)
				}
				mu.Unlock()
			}
			_ = body.Close()
		}
	}()
	return func() (list []T) {
		mu.Lock()
		defer mu.Unlock()
		for _, uid := range slices.Sorted(maps.Keys(objects)) {
			list = append(list, objects[uid])
		}
		return list
	}
}
