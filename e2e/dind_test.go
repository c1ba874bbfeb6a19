//go:build e2e && linux

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// remoteJob is a CI job beside a Docker-in-Docker service. It has a loopback and
// a working directory of its own, and knows the engine's machine as "docker".
type remoteJob struct {
	*rig
	pid string
}

func startRemoteJob(t *testing.T, r *rig) *remoteJob {
	t.Helper()
	expect.Programs(t, "unshare", "nsenter", "ip", "make")
	socket, local := strings.CutPrefix(must(connectEngine())(t).Location.Host, "unix://")
	if os.Geteuid() != 0 || !local {
		expect.Lacking(t, "needs root and a local engine, to make a network namespace")
	}
	subnet := fmt.Sprintf("198.18.%d.", r.port%256)
	engineIP, jobIP, link := subnet+"1", subnet+"2", fmt.Sprint("kreg", r.port)
	hosts := r.write(t, "../hosts", "127.0.0.1 localhost\n"+engineIP+" docker\n")

	// The namespaces, and the link into them, last as long as this process.
	holder := exec.Command("unshare", "--net", "--mount", "sh", "-ec",
		`mount --bind "$1" /etc/hosts; mount -t tmpfs job "$2"; echo ready; exec cat`, "sh", hosts, r.dir)
	holder.Stderr = os.Stderr
	stdin, stdout := must(holder.StdinPipe())(t), must(holder.StdoutPipe())(t)
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stdin.Close()
		_ = holder.Wait()
	})
	must(bufio.NewReader(stdout).ReadString('\n'))(t)

	job := &remoteJob{pid: strconv.Itoa(holder.Process.Pid), rig: r}
	r.run(t, "ip", "link", "add", link, "type", "veth", "peer", "name", "eth0", "netns", job.pid)
	r.run(t, "ip", "address", "add", engineIP+"/30", "dev", link)
	r.run(t, "ip", "link", "set", link, "up")
	job.sh(t, "ip link set lo up; ip address add "+jobIP+"/30 dev eth0; ip link set eth0 up")

	listener := must(net.Listen("tcp", net.JoinHostPort(engineIP, strconv.Itoa(freePort(t)))))(t)
	t.Cleanup(func() { listener.Close() })
	go forward(listener, jobIP, socket)
	job.rig = r.with(fmt.Sprint("DOCKER_HOST=tcp://docker:", listener.Addr().(*net.TCPAddr).Port))
	return job
}

// forward connects one client, and no other, to the engine's socket.
func forward(listener net.Listener, client, socket string) {
	for {
		in, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer in.Close()
			if in.RemoteAddr().(*net.TCPAddr).IP.String() != client {
				return
			}
			out, err := net.Dial("unix", socket)
			if err != nil {
				return
			}
			defer out.Close()
			go func() {
				_, _ = io.Copy(out, in)
				// `docker exec` ends its input by closing one direction.
				_ = out.(*net.UnixConn).CloseWrite()
			}()
			_, _ = io.Copy(in, out)
		}()
	}
}

func (j *remoteJob) enter(script string) []string {
	return []string{"--target", j.pid, "--net", "--mount", "sh", "-ec", `cd "$0"; ` + script, j.dir}
}

// sh runs a script in the job, which must succeed.
func (j *remoteJob) sh(t *testing.T, script string) string {
	t.Helper()
	return j.run(t, "nsenter", j.enter(script)...)
}

// TestDockerInDocker runs the GitLab example as it is written.
func TestDockerInDocker(t *testing.T) {
	if onPodman() {
		t.Skip("the example's service is Docker, and podman's client ignores DOCKER_HOST")
	}
	r := newRig(t)
	c := r.reserveCluster(t.Cleanup)
	files := lockedProject(t, r.startUpstream(t, mockregistry.Options{}))
	built := "manager:" + c.name
	r.toEngine(t, built, workload(t, "built"))
	job := startRemoteJob(t, r.with("KIND_CLUSTER_NAME="+c.name))

	files["kind-dind.yaml"] = string(must(os.ReadFile(repoPath(t, "examples/ci/kind-dind.yaml")))(t))
	files["kreg-images.tar"] = "a corrupt cache"
	files["Makefile"] = `test-e2e:
	kreg load ` + built + `
	kubectl wait --for=create serviceaccount/default --timeout=5m
	kubectl run locked --image quay.io/t/locked:1 --restart Never
	kubectl run built --image ` + built + ` --restart Never
	kubectl wait --for=jsonpath={.status.phase}=Succeeded pod/locked pod/built --timeout=4m
`
	for name, text := range files {
		job.input(text).run(t, "nsenter", job.enter("cat >"+name)...)
	}
	if seen := must(os.ReadDir(r.dir))(t); len(seen) > 0 {
		t.Fatalf("the engine's machine has the job's %s", seen[0].Name())
	}
	expect.Contains(t, job.attempt(t, "nsenter", job.enter("kreg up")...).stderr, "--listen 0.0.0.0")

	var pipeline struct{ E2E struct{ Script []string } }
	if err := yaml.Unmarshal(must(os.ReadFile(repoPath(t, "examples/ci/gitlab-ci.yml")))(t), &pipeline); err != nil {
		t.Fatal(err)
	}
	var output string
	for _, line := range pipeline.E2E.Script {
		output += job.sh(t, "exec 2>&1; "+line)
	}
	expect.Contains(t, output, "no login")
	expect.Contains(t, job.sh(t, "kubectl logs locked; kubectl logs built"), "locked\nbuilt")
	job.sh(t, "kreg import kreg-images.tar; kreg doctor")

	// The engine finds a base on its own loopback, not at the job's docker:PORT.
	t.Cleanup(func() { r.removeBuilds(t) })
	job.sh(t, `mkdir app; printf 'FROM quay.io/t/locked:1\nLABEL built=1\n' >app/Dockerfile
printf '\nimages: [{name: app, context: app}]\n' >>kreg.yaml; kreg build`)
}
