// Package kube runs a Kubernetes cluster for tests, inside Linux namespaces that the test's process shares with it.
//
// The control plane, kube-proxy, the kubelets, containerd and runc are the real programs. This package stands in for
// the three add-ons that come only as images: DNS, a provisioner of volumes, and the enforcer of NetworkPolicies.
// Everything lasts until the process ends.
package kube

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

const (
	// Nodes is the number of nodes. They are named node-0 and so on, and are dealt to the zones a, b and c.
	Nodes = 5

	// nodeIP is the address of all nodes, of the API server and of DNS. The files in setup have it too.
	nodeIP = "10.200.0.1"
	// pollPause is the time between two looks at a condition.
	pollPause = 100 * time.Millisecond
)

// patience bounds every wait. A test that runs out of it fails, so it is far longer than anything should take.
// KUBE_PATIENCE=30s shortens it while you work on a test.
func patience() time.Duration {
	if d, err := time.ParseDuration(os.Getenv("KUBE_PATIENCE")); err == nil {
		return d
	}
	return 5 * time.Minute
}

// Root returns the repository's root.
func Root() string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	panic("no go.mod here or above: run this inside the repository")
}

// Tool returns the path of a program that `make kubernetes` fetches, such as helm. It needs no cluster.
func Tool(name string) string {
	return filepath.Join(Root(), ".cache/kubernetes/bin", name)
}

func setupFile(name string) string {
	return filepath.Join(Root(), "conformance/internal/kube/setup", name)
}

// Isolate starts this program again in the namespaces of the cluster, and there it returns nil. TestMain calls it first.
func Isolate() error {
	if os.Getenv("KUBE_SCRATCH") != "" {
		return nil
	}
	if os.Geteuid() != 0 {
		return errors.New("the test cluster needs root, on Linux")
	}
	if _, err := os.Stat(Tool("kubelet")); err != nil {
		return fmt.Errorf("%w: run `make kubernetes`", err)
	}
	for program, pkg := range map[string]string{
		"containerd": "containerd", "runc": "runc", "/usr/lib/cni/ptp": "containernetworking-plugins",
		"nft": "nftables", "ip": "iproute2", "openssl": "openssl", "curl": "curl", "jq": "jq",
	} {
		if _, err := harness.Debian(program, pkg); err != nil {
			return err
		}
	}
	script := setupFile("isolate.sh")
	return syscall.Exec(script, append([]string{script}, os.Args...), os.Environ())
}

// Cluster is a running cluster.
type Cluster struct {
	api     *api
	dns     *dns
	volumes *provisioner

	mu     sync.Mutex
	faults map[string]error // the last error of each stand-in
	images map[string]bool  // the names that LoadImage has loaded
}

// Start starts the one cluster that a process can have, and returns when its nodes take pods. The nodes have the
// image in the given OCI archive.
func Start(archive string) (*Cluster, error) {
	c := &Cluster{faults: map[string]error{}, images: map[string]bool{}}
	if err := c.start(archive); err != nil {
		return nil, fmt.Errorf("starting the cluster: %w\n%s", err, c.diagnosis())
	}
	return c, nil
}

func (c *Cluster) start(archive string) (err error) {
	if os.Getenv("KUBE_SCRATCH") == "" {
		return errors.New("TestMain has not called kube.Isolate")
	}
	if err := writeBaseSpec(); err != nil {
		return err
	}
	if _, err := run(Root(), nil, "", setupFile("start.sh"), fmt.Sprint(Nodes)); err != nil {
		return err
	}
	if c.api, err = newAPI(); err != nil {
		return err
	}
	if c.dns, err = serveDNS(c.api); err != nil {
		return err
	}
	if err := errors.Join(c.api.create("storageclasses", storageClass()), loadPause(), importImage(archive)); err != nil {
		return err
	}
	c.volumes = newProvisioner(c.api)
	go c.repeat("volumes", c.volumes.provision)
	go c.repeat("policies", newFirewall(c.api).enforce)
	go c.repeat("logs", keepLogs)
	return poll(c.nodesReady)
}

func (c *Cluster) nodesReady() error {
	var nodes struct {
		Items []struct {
			Spec struct{ Taints []struct{ Key string } }
		}
	}
	if err := c.api.get("", "nodes", &nodes); err != nil {
		return err
	}
	for _, node := range nodes.Items {
		if len(node.Spec.Taints) > 0 {
			return fmt.Errorf("a node has the taints %v", node.Spec.Taints)
		}
	}
	if len(nodes.Items) < Nodes {
		return fmt.Errorf("only %d nodes have registered", len(nodes.Items))
	}
	return nil
}

// repeat runs a stand-in's step for as long as the process lasts. A test that fails shows the step's last error.
func (c *Cluster) repeat(name string, step func() error) {
	for range time.Tick(2 * pollPause) {
		if err := step(); err != nil {
			c.mu.Lock()
			c.faults[name] = err
			c.mu.Unlock()
		}
	}
}

// poll calls try until it returns nil, and returns its last error once patience runs out.
func poll(try func() error) error {
	for began := time.Now(); ; time.Sleep(pollPause) {
		if err := try(); err == nil || time.Since(began) > patience() {
			return err
		}
	}
}

// run runs a program with the fetched tools and zabkeeper on its PATH, and returns its standard output. If the program
// fails, the error includes its standard error.
func run(dir string, env []string, stdin string, argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var stdout, stderr strings.Builder
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, strings.NewReader(stdin), &stdout, &stderr, 10*time.Second
	cmd.Env = append(cmd.Environ(), "NO_PROXY=*", "no_proxy=*", "PATH="+Tool("")+":"+filepath.Join(Root(), "bin")+":"+os.Getenv("PATH"))
	cmd.Env = append(cmd.Env, env...)
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s %s: %w\n%s", filepath.Base(argv[0]), strings.Join(argv[1:], " "), err, &stderr)
	}
	return stdout.String(), nil
}
