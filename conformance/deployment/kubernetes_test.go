//go:build conformance

package deployment

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// object has the fields of a Service, a PodDisruptionBudget and a StatefulSet on which the ensemble depends.
type object struct {
	Kind     string
	Metadata struct {
		Name   string
		Labels map[string]string
	}
	Spec struct {
		Selector map[string]any

		ClusterIP       string `yaml:"clusterIP"`
		PublishNotReady bool   `yaml:"publishNotReadyAddresses"`
		Ports           []struct {
			Port   string
			Target string `yaml:"targetPort"`
		}

		MaxUnavailable int `yaml:"maxUnavailable"`

		Replicas    int
		Ordinals    struct{ Start int }
		ServiceName string   `yaml:"serviceName"`
		Management  string   `yaml:"podManagementPolicy"`
		Claims      []object `yaml:"volumeClaimTemplates"`
		Template    struct {
			Metadata struct{ Labels map[string]any }
			Spec     struct{ Containers []podContainer }
		}
	}
}

type podContainer struct {
	Command, Args []string
	Env           []struct {
		Name, Value string
		From        struct {
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name   string
		Number string `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Liveness  httpProbe `yaml:"livenessProbe"`
	Readiness httpProbe `yaml:"readinessProbe"`
}

type httpProbe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

func (p podContainer) port(t *testing.T, name string) string {
	for _, port := range p.Ports {
		if port.Name == name {
			return port.Number
		}
	}
	t.Fatalf("the pod has no port named %q", name)
	return ""
}

// pod returns the container that the StatefulSet's controller and the kubelet would make from the template.
func pod(t *testing.T, set object, ordinal int) *container {
	spec := set.Spec.Template.Spec.Containers[0]
	if spec.Command != nil || spec.Args != nil {
		t.Fatal("the pod does not run the image's command")
	}
	c := &container{
		host: fmt.Sprintf("%s-%d.%s", set.Metadata.Name, ordinal, set.Spec.ServiceName),
		env:  map[string]string{}, clientPort: spec.port(t, "client"), writable: []string{},
	}
	for _, v := range spec.Env {
		c.env[v.Name] = v.Value
		if v.From.Field.Path == "metadata.labels['apps.kubernetes.io/pod-index']" {
			c.env[v.Name] = strconv.Itoa(ordinal)
		}
	}
	for _, port := range spec.Ports {
		c.ports = append(c.ports, port.Number)
	}
	for _, mount := range spec.Mounts {
		c.writable = append(c.writable, mount.Path)
		if slices.ContainsFunc(set.Spec.Claims, func(claim object) bool { return claim.Metadata.Name == mount.Name }) {
			c.durable = append(c.durable, mount.Path)
		}
	}
	probe := func(p httpProbe) func() error {
		return func() error { return get("http://" + c.addr(t, spec.port(t, p.Get.Port)) + p.Get.Path) }
	}
	c.ready, c.alive = probe(spec.Readiness), probe(spec.Liveness)
	return c
}

func TestTheStatefulSet(t *testing.T) {
	t.Parallel()
	objects := map[string]object{}
	for text := range strings.SplitSeq(harness.ReadFile(t, "../../configs/kubernetes.yaml"), "\n---\n") {
		var o object
		harness.Check(t, yaml.Unmarshal([]byte(text), &o))
		objects[o.Kind+"/"+o.Metadata.Name] = o
	}
	set := objects["StatefulSet/zabkeeper"]
	for name, o := range objects {
		selector, nested := o.Spec.Selector["matchLabels"].(map[string]any)
		if !nested {
			selector = o.Spec.Selector
		}
		if !maps.Equal(selector, set.Spec.Template.Metadata.Labels) {
			t.Errorf("%s selects %v", name, selector)
		}
		for _, port := range o.Spec.Ports {
			if number := set.Spec.Template.Spec.Containers[0].port(t, port.Target); number != port.Port {
				t.Errorf("%s sends port %s to %s", name, port.Port, number)
			}
		}
	}
	// A pod becomes ready only in a quorum, so nothing that is needed to form a quorum may wait for readiness.
	if peers := objects["Service/"+set.Spec.ServiceName].Spec; peers.ClusterIP != "None" || !peers.PublishNotReady || set.Spec.Management != "Parallel" {
		t.Error("the pods would never find each other")
	}
	if n := objects["PodDisruptionBudget/zabkeeper"].Spec.MaxUnavailable; n < 1 || 2*n >= set.Spec.Replicas {
		t.Errorf("the budget lets %d of %d pods go", n, set.Spec.Replicas)
	}

	var all []*container
	for i := range set.Spec.Replicas {
		all = append(all, pod(t, set, set.Spec.Ordinals.Start+i))
	}
	testDeployment(t, all)
}
