package kube

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// Namespace is one test's part of the cluster. Its methods end the test on an error, unless their names begin with Try.
type Namespace struct {
	Name string
	Dir  string // the working directory of Shell, which has a link to the repository's configs

	t       *testing.T
	cluster *Cluster
	env     []string
}

// Namespace makes a namespace that is deleted when the test ends. If the test fails, it first shows its pods and logs.
func (c *Cluster) Namespace(t *testing.T) *Namespace {
	t.Helper()
	home := t.TempDir()
	n := &Namespace{Name: "test-" + strings.ToLower(rand.Text()[:6]), Dir: t.TempDir(), t: t, cluster: c}
	n.env = []string{"HOME=" + home, "KUBECONFIG=" + filepath.Join(home, "kubeconfig"), "KUBECACHEDIR=/run/kubecache"}
	config := strings.Replace(harness.ReadFile(t, "/run/kubeconfig"), "namespace: default", "namespace: "+n.Name, 1)
	harness.Check(t, os.WriteFile(filepath.Join(home, "kubeconfig"), []byte(config), 0o600))
	harness.Check(t, os.Symlink(filepath.Join(Root(), "configs"), filepath.Join(n.Dir, "configs")))
	harness.Check(t, c.api.create("namespaces", object{"metadata": object{"name": n.Name}}))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(n.diagnosis())
		}
		harness.Check(t, c.api.delete("namespaces/"+n.Name))
	})
	n.Wait("the default ServiceAccount", func() bool { return n.Get("serviceaccounts/default", new(any)) })
	return n
}

func (n *Namespace) diagnosis() string {
	objects, _ := n.TryKubectl("get", "pods,statefulsets,jobs,persistentvolumeclaims", "--output", "wide")
	events, _ := n.TryKubectl("events", "--types", "Warning")
	text := n.cluster.lastFaults() + objects + lastLines(events, 20)
	logs, _ := containerLogs(n.Name, "*")
	for _, log := range logs {
		text += fmt.Sprintf("--- %s\n%s", log.name, lastLines(log.text, 30))
	}
	return text
}

func (n *Namespace) must(output string, err error) string {
	n.t.Helper()
	if err != nil {
		n.t.Fatalf("%v\n%s", err, output)
	}
	return output
}

// TryKubectl runs kubectl in the repository's root, and returns its standard output. The error has its standard error.
func (n *Namespace) TryKubectl(args ...string) (string, error) {
	return run(Root(), n.env, "", append([]string{Tool("kubectl")}, args...)...)
}

// Kubectl is TryKubectl for a command that must succeed.
func (n *Namespace) Kubectl(args ...string) string {
	n.t.Helper()
	return n.must(n.TryKubectl(args...))
}

// TryHelm is like TryKubectl.
func (n *Namespace) TryHelm(args ...string) (string, error) {
	return run(Root(), n.env, "", append([]string{Tool("helm")}, args...)...)
}

// Helm is TryHelm for a command that must succeed.
func (n *Namespace) Helm(args ...string) string {
	n.t.Helper()
	return n.must(n.TryHelm(args...))
}

// TryShell runs a script in Dir until a command fails. It has kubectl, helm and zabkeeper on its PATH.
func (n *Namespace) TryShell(script string) (string, error) {
	return run(n.Dir, n.env, "", "bash", "-euo", "pipefail", "-c", script)
}

// Shell is TryShell for a script that must succeed.
func (n *Namespace) Shell(script string) string {
	n.t.Helper()
	return n.must(n.TryShell(script))
}

// Apply applies manifests.
func (n *Namespace) Apply(manifests string) {
	n.t.Helper()
	n.must(run(Root(), n.env, manifests, Tool("kubectl"), "apply", "--filename", "-"))
}

// Install installs or upgrades a release of the chart with the given values. It does not wait.
func (n *Namespace) Install(release, values string, args ...string) string {
	n.t.Helper()
	return n.must(run(Root(), n.env, values, append([]string{
		Tool("helm"), "upgrade", "--install", release, "configs/chart", "--values", "-",
	}, args...)...))
}

// Wait waits until done is true.
func (n *Namespace) Wait(what string, done func() bool) {
	n.t.Helper()
	harness.Check(n.t, poll(func() error {
		if done() {
			return nil
		}
		return fmt.Errorf("waited in vain for %s", what)
	}))
}

// WaitRollout waits until a StatefulSet has exactly its replicas, and they are all up to date and ready.
func (n *Namespace) WaitRollout(statefulSet string) {
	n.t.Helper()
	n.Wait("the rollout of "+statefulSet, func() bool {
		var set struct {
			Metadata Metadata
			Spec     struct{ Replicas int }
			Status   struct{ ObservedGeneration, Replicas, UpdatedReplicas, ReadyReplicas int }
		}
		if !n.Get("statefulsets/"+statefulSet, &set) {
			return false
		}
		// The status lags behind a pod that the test has just deleted.
		ready := 0
		for _, pod := range n.Pods() {
			if pod.Ready() && strings.TrimRight(pod.Metadata.Name, "0123456789") == statefulSet+"-" {
				ready++
			}
		}
		want, s := set.Spec.Replicas, set.Status
		return s.ObservedGeneration == set.Metadata.Generation && s.Replicas == want && s.UpdatedReplicas == want &&
			s.ReadyReplicas == want && ready == want
	})
}

// Get decodes an object such as "pods/name", or a list such as "pods". It reports whether the object exists.
func (n *Namespace) Get(path string, into any) bool {
	n.t.Helper()
	err := n.cluster.api.get(n.Name, path, into)
	if errors.Is(err, errNotFound) {
		return false
	}
	harness.Check(n.t, err)
	return true
}

// Pod returns a pod, or the zero Pod.
func (n *Namespace) Pod(name string) (pod Pod) {
	n.t.Helper()
	n.Get("pods/"+name, &pod)
	return pod
}

// Pods returns all pods, in the order of their names.
func (n *Namespace) Pods() []Pod {
	n.t.Helper()
	var list struct{ Items []Pod }
	n.Get("pods", &list)
	return list.Items
}

// Addr waits until a pod has an address, and returns it with the given port.
func (n *Namespace) Addr(pod string, port int) string {
	n.t.Helper()
	var ip string
	n.Wait("the address of "+pod, func() bool { ip = n.Pod(pod).IP(); return ip != "" })
	return net.JoinHostPort(ip, strconv.Itoa(port))
}

// Host returns the full name of "service" or "pod.service", which the test's process can resolve too.
func (n *Namespace) Host(name string) string { return name + "." + n.Name + serviceDomain }

// Resolve makes Host(name) resolve to the given addresses until undo is called. With none, the name does not exist.
func (n *Namespace) Resolve(name string, ips ...string) (undo func()) {
	n.cluster.dns.pinned.Store(n.Host(name), ips)
	return func() { n.cluster.dns.pinned.Delete(n.Host(name)) }
}

// Lookups returns how often the address of Host(name) has been asked for.
func (n *Namespace) Lookups(name string) int { return n.cluster.dns.lookupsOf(n.Host(name)) }

// Logs returns what all containers have printed, in all pods that have had a name, oldest first. The name may have a *.
func (n *Namespace) Logs(pod string) (text string) {
	n.t.Helper()
	logs, err := containerLogs(n.Name, pod)
	harness.Check(n.t, err)
	for _, log := range logs {
		text += log.text
	}
	return text
}

// VolumeDir waits until a claim is bound, and returns the directory of its volume.
func (n *Namespace) VolumeDir(name string) string {
	n.t.Helper()
	var c claim
	n.Wait("the volume of "+name, func() bool { return n.Get("persistentvolumeclaims/"+name, &c) && c.Spec.VolumeName != "" })
	return volumeDir(c.Spec.VolumeName)
}

// HoldVolume keeps a claim that does not yet exist without a volume, and so its pod from starting, until undo is called.
func (n *Namespace) HoldVolume(claim string) (undo func()) {
	n.cluster.volumes.held.Store(n.Name+"/"+claim, true)
	return func() { n.cluster.volumes.held.Delete(n.Name + "/" + claim) }
}

// LoadImage gives an image to all nodes, unless an earlier call has given them one of this name.
func (n *Namespace) LoadImage(name string, image Image) {
	n.t.Helper()
	n.cluster.mu.Lock()
	defer n.cluster.mu.Unlock()
	if !n.cluster.images[name] {
		harness.Check(n.t, image.load(name))
		n.cluster.images[name] = true
	}
}
