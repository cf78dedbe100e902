//go:build apps

package image

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/imagetest"
)

// htpasswd lets the user alice in with the password "secret".
const htpasswd = "alice:$2b$04$4G4RY5W9yVrd0VeA5vsldOok9TqnKcyvC12wXsDU6LflJ/y3vMwO6\n"

func TestASecondBuildGivesTheSameBytes(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "another place")
	run(t, "bash", "-euo", "pipefail", "-c", `umask 077
		git clone --quiet --shared --no-checkout "$0" "$1"
		git -C "$0" ls-files -z --cached --others --exclude-standard |
			tar -C "$0" --null --files-from - --ignore-failed-read -c | tar -C "$1" -x --touch --no-same-permissions
		git -C "$1" reset --quiet
		TZ=Asia/Tokyo make -C "$1" image IMAGE_ARCHS='arm64 amd64'`, repository, dir).expect(t, 0, ".*")
	if harness.ReadFile(t, dir+"/dist/zabkeeper-image.tar") != harness.ReadFile(t, built.archive) {
		t.Error("the archives differ")
	}
}

func TestWhatTheImageSaysOfItself(t *testing.T) {
	t.Parallel()
	harness.Equal(t, "the command", fmt.Sprint(slices.Concat(built.Entrypoint, built.Cmd)), fmt.Sprint(imagetest.Command()))
	harness.Equal(t, "the variables besides PATH", fmt.Sprint(built.Env[1:]), fmt.Sprint(imagetest.Variables()))
	harness.Equal(t, "the user", built.User, "")
	harness.Equal(t, "the volumes", fmt.Sprint(slices.Sorted(maps.Keys(built.Volumes))), "[/data /datalog /logs]")
	harness.Equal(t, "the ports", fmt.Sprint(slices.Sorted(maps.Keys(built.ExposedPorts))), "[2181/tcp 2888/tcp 3888/tcp 8080/tcp]")

	label := func(name string) string { return built.Labels["org.opencontainers.image."+name] }
	run(t, built.root+"/usr/local/bin/zabkeeper", "--version").expect(t, 0, ".*-zabkeeper-"+label("version")+"\n")
	run(t, "git", "rev-parse", "HEAD").expect(t, 0, strings.TrimSuffix(label("revision"), "-dirty")+"\n")
	harness.Equal(t, "the licence", label("licenses"), "Apache-2.0")
	for program, dir := range map[string]string{"/usr/local/bin/zabkeeper": "zabkeeper", "/usr/bin/toolbox": "toolbox"} {
		licenses := harness.ReadFile(t, built.root+"/usr/share/doc/"+dir+"/LICENSES")
		harness.WantIn(t, licenses, harness.ReadFile(t, repository+"/LICENSE"), "======== Go\n")
		for line := range strings.Lines(run(t, "go", "version", "-m", built.root+program).expect(t, 0, ".*\tdep\t.*").stdout) {
			if words := strings.Fields(line); words[0] == "dep" {
				harness.WantIn(t, licenses, "======== "+words[1]+"\n")
			}
		}
	}
}

func TestSkopeoTakesTheArchive(t *testing.T) {
	t.Parallel()
	for _, arch := range []string{"amd64", "arm64"} {
		copied := "dir:" + t.TempDir()
		run(t, "skopeo", "--override-arch", arch, "copy", "oci-archive:"+built.archive, copied).expect(t, 0, ".*")
		var image struct {
			Architecture, Os string
			Labels           map[string]string
		}
		harness.Check(t, json.Unmarshal([]byte(run(t, "skopeo", "inspect", copied).stdout), &image))
		harness.Equal(t, "the image", fmt.Sprintln(image.Os, image.Architecture, image.Labels), fmt.Sprintln("linux", arch, built.Labels))
	}
	// An archive for one architecture is also in the format that every Docker loads.
	one := filepath.Join(t.TempDir(), "one.tar")
	run(t, "make", "-C", repository, "image", "IMAGE_ARCHS=amd64", "IMAGE_ARCHIVE="+one).expect(t, 0, ".*")
	name := "zabkeeper:" + built.Labels["org.opencontainers.image.version"]
	run(t, "skopeo", "copy", "docker-archive:"+one+":"+name, "dir:"+t.TempDir()).expect(t, 0, ".*")
}

func TestPush(t *testing.T) {
	t.Parallel()
	dir, registry := t.TempDir(), harness.FreePort(t).Addr()
	harness.Check(t, os.WriteFile(dir+"/htpasswd", []byte(htpasswd), 0o600))
	harness.Check(t, os.WriteFile(dir+"/registry.yaml", fmt.Appendf(nil, `{version: 0.1, http: {addr: %q},
storage: {filesystem: {rootdirectory: %q}}, auth: {htpasswd: {realm: test, path: %q}}}`, registry, dir+"/stored", dir+"/htpasswd"), 0o600))
	server := harness.Run(t, exec.Command("docker-registry", "serve", dir+"/registry.yaml"))
	harness.Await(t, "the registry", func() bool { return strings.Contains(server.Log(), "listening on") })
	login := func(password string) {
		auth := base64.StdEncoding.EncodeToString([]byte("alice:" + password))
		harness.Check(t, os.WriteFile(dir+"/config.json", fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, registry, auth), 0o600))
	}
	push := func(target string) outcome {
		return run(t, "env", "DOCKER_CONFIG="+dir, "go", "run", "-C", repository+"/configs/image", ".", "push", built.archive, target)
	}

	harness.WantIn(t, push("").expect(t, 1, "").stderr, "names no registry")
	login("wrong")
	harness.WantIn(t, push(registry+"/team/zabkeeper").expect(t, 1, "").stderr, "401")
	login("secret")
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(run(t, "skopeo", "inspect", "--raw", "oci-archive:"+built.archive).stdout)))
	push(registry+"/team/zabkeeper:mine").expect(t, 0, "Pushed "+registry+"/team/zabkeeper:mine@"+digest+"\n")
	tag := registry + "/other:" + built.Labels["org.opencontainers.image.version"]
	run(t, "env", "DOCKER_CONFIG="+dir, "make", "-C", repository, "image-push", "IMAGE="+registry+"/other",
		"IMAGE_ARCHS=amd64 arm64", "IMAGE_ARCHIVE="+dir+"/image.tar").expect(t, 0, ".*Pushed "+tag+"@"+digest+"\n.*")
	run(t, "skopeo", "copy", "--all", "--src-tls-verify=false", "--src-creds=alice:secret", "docker://"+tag, "dir:"+t.TempDir()).expect(t, 0, ".*")
	index := run(t, "skopeo", "inspect", "--raw", "--tls-verify=false", "--creds=alice:secret", "docker://"+tag).stdout
	harness.Equal(t, "the index", fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(index))), digest)
}
