//go:build conformance

package deployment

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestTheComposeFile(t *testing.T) {
	t.Parallel()
	_, err := harness.Debian("wget", "wget")
	harness.Check(t, err)
	var file struct {
		Services map[string]struct {
			Image               string
			Entrypoint, Command any
			Environment         map[string]string
			Ports, Volumes      []string
			Healthcheck         struct{ Test []string }
		}
		Volumes map[string]any
	}
	harness.Check(t, yaml.Unmarshal([]byte(harness.ReadFile(t, "../../configs/compose.yaml")), &file))

	_, version, _ := strings.Cut(run(t, nil, binary(t), "--version").stdout, "-zabkeeper-")
	var all []*container
	var published []string
	for name, s := range file.Services {
		if s.Image != "zabkeeper:"+strings.TrimSpace(version) || s.Entrypoint != nil || s.Command != nil {
			t.Fatalf("%s does not run the image's command", name)
		}
		c := &container{host: name, env: s.Environment}
		for _, port := range s.Ports {
			outer := strings.TrimSuffix(port, ":"+portOf(port))
			if !strings.HasPrefix(outer, "127.0.0.1:") || slices.Contains(published, outer) {
				t.Errorf("%s is not a loopback port of %s's own", outer, name)
			}
			published, c.ports = append(published, outer), append(c.ports, portOf(port))
		}
		c.clientPort = c.ports[0]
		for _, mount := range s.Volumes {
			volume, dir, _ := strings.Cut(mount, ":")
			if _, free := file.Volumes[volume]; !free {
				t.Errorf("%s is not a volume of %s's own", volume, name)
			}
			delete(file.Volumes, volume)
			c.durable = append(c.durable, dir)
		}
		c.ready = func() error {
			var argv []string
			for _, word := range s.Healthcheck.Test[1:] { // The first word is CMD.
				argv = append(argv, regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllStringFunc(word, func(addr string) string {
					return c.addr(t, portOf(addr))
				}))
			}
			if got := run(t, nil, argv...); got.status != 0 {
				return fmt.Errorf("%v: %+v", argv, got)
			}
			return nil
		}
		all = append(all, c)
	}
	testDeployment(t, all)
}
