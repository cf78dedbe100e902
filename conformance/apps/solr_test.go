//go:build apps

package apps

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestSolr(t *testing.T) {
	e := serve(t, subject(), harness.Config{}, "/live_nodes")
	j := newJVM(t, "solr", "-Dlog4j2.level=INFO", "-Dlog4j2.disableJmx=true", "-DzkHost="+e.ConnectString())
	// The nodes start one after the other, so that the first becomes the overseer.
	first := startSolr(t, j)
	second := startSolr(t, j)
	e.registered(t, 2)
	first.awaitZooKeeper(t, "green")

	var configset bytes.Buffer
	archive := zip.NewWriter(&configset)
	harness.Check(t, archive.AddFS(os.DirFS("solr/configset")))
	harness.Check(t, archive.Close())
	harness.Check(t, first.request("admin/configs?action=UPLOAD&name=plain", configset.Bytes(), nil))
	const create = "admin/collections?action=CREATE&collection.configName=plain&numShards=2&replicationFactor=2&name="
	harness.Check(t, first.request(create+"books", nil, nil))

	var books []string
	work := func(writer, reader solr) {
		t.Helper()
		writer.index(t, "books", &books)
		reader.expect(t, "books", books)
	}
	work(first, second)

	e.withoutLeader(t, 2, func() {
		first.awaitZooKeeper(t, "yellow")
		work(second, first)
		var films []string
		harness.Check(t, second.request(create+"films", nil, nil))
		first.index(t, "films", &films)
		second.expect(t, "films", films)
	})
	second.awaitZooKeeper(t, "green")

	// The other node has to win the elections for the overseer and for each shard.
	first.Kill()
	e.registered(t, 1)
	work(second, second)
	harness.Check(t, second.request("admin/collections?action=DELETE&name=films", nil, nil))
	e.expectNoDigestMismatch(t)
}

type solr struct{ *node }

func startSolr(t *testing.T, j jvm) solr {
	settings, err := os.ReadFile("solr/solr.xml")
	harness.Check(t, err)
	home := filepath.Dir(writeFile(t, "solr.xml", string(settings)))
	s := solr{newNode(t)}
	s.args = []string{"-Dsolr.solr.home=" + home, "-Dsolr.install.dir=" + home, fmt.Sprint("-Djetty.port=", s.port.Number), "SolrNode"}
	s.start(t, j)
	// On a busy machine Solr's start outlasts harness.Patience.
	for deadline := time.Now().Add(4 * harness.Patience); ; time.Sleep(100 * time.Millisecond) {
		err := s.request("admin/collections?action=OVERSEERSTATUS", nil, nil)
		if err == nil {
			return s
		}
		if s.Exited() || time.Now().After(deadline) {
			t.Fatalf("Solr does not start: %v", err)
		}
	}
}

// request gets a path, or posts a body to it, and decodes the answer into result unless that is nil.
func (s solr) request(path string, body []byte, result any) error {
	client := http.Client{Timeout: harness.Patience}
	url := "http://" + s.port.Addr() + "/solr/" + path
	var response *http.Response
	var err error
	if body == nil {
		response, err = client.Get(url)
	} else {
		response, err = client.Post(url, "application/octet-stream", bytes.NewReader(body))
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s: %s: %s", path, response.Status, answer)
	case result == nil:
		return nil
	}
	return json.Unmarshal(answer, result)
}

// awaitZooKeeper waits until Solr's status page shows ZooKeeper in the given colour. Solr derives the colour from the
// config znode and from three four-letter words.
func (s solr) awaitZooKeeper(t *testing.T, colour string) {
	t.Helper()
	harness.Check(t, harness.Poll(func() error {
		var page struct {
			ZKStatus struct {
				Status, Mode string
				EnsembleSize int
				Errors       []string
			}
		}
		if err := s.request("admin/zookeeper/status", nil, &page); err != nil {
			return err
		}
		if z := page.ZKStatus; z.Status != colour || z.Mode != "ensemble" || z.EnsembleSize != 3 || colour == "green" && len(z.Errors) > 0 {
			return fmt.Errorf("the status is %+v, want %s", z, colour)
		}
		return nil
	}))
}

// index adds documents to Solr, and records their ids in ids. It retries while a shard has no leader.
func (s solr) index(t *testing.T, collection string, ids *[]string) {
	t.Helper()
	var docs []map[string]string
	for range 100 {
		id := fmt.Sprintf("%04d", len(*ids))
		*ids, docs = append(*ids, id), append(docs, map[string]string{"id": id})
	}
	body, err := json.Marshal(docs)
	harness.Check(t, err)
	harness.Check(t, harness.Poll(func() error { return s.request(collection+"/update/json?commit=true", body, nil) }))
}

func (s solr) expect(t *testing.T, collection string, ids []string) {
	t.Helper()
	var result struct {
		Response struct{ Docs []struct{ ID string } }
	}
	harness.Check(t, s.request(collection+"/select?q=*:*&sort=id+asc&rows=1000", nil, &result))
	var found []string
	for _, doc := range result.Response.Docs {
		found = append(found, doc.ID)
	}
	if !slices.Equal(found, ids) {
		t.Fatalf("%s has %v, want %v", collection, found, ids)
	}
}
