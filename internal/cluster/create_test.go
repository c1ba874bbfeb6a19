package cluster

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
	"github.com/kreg-dev/kreg/kindcfg"
)

func configWith(roles ...string) *kindcfg.Config {
	text := "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nnodes:\n- role: " + strings.Join(roles, "\n- role: ")
	return expect.Must(kindcfg.Parse([]byte(text)))
}

func TestCreateIsSafeToRunTwice(t *testing.T) {
	r := newRig(t)
	options := CreateOptions{Name: "dev", Config: configWith("control-plane", "worker")}
	c, created, err := r.Create(t.Context(), options)
	expect.OK(t, err)
	expect.Equal(t, "created", created, true)
	expect.Equal(t, "the project", c.Project, "/src/a")
	expect.Equal(t, "restarts of containerd", r.fake.Container("dev-worker").Restarts(), 0)
	id := r.fake.Container("dev-worker").ID

	r.Project = "/src/b"
	c, created, err = r.Create(t.Context(), options)
	expect.OK(t, err)
	expect.Equal(t, "created again", created, false)
	expect.Equal(t, "the project", c.Project, "/src/b")
	expect.Equal(t, "owners", r.owners(), map[string]string{"dev": "/src/b"})

	options.Config = configWith("control-plane", "worker", "worker")
	_, _, err = r.Create(t.Context(), options)
	expect.Error(t, err, "2 of the 3 nodes")
	expect.Equal(t, "the worker", r.fake.Container("dev-worker").ID, id)
}

// The fake engine fails a test in which a node gets an exec too early.
func TestNodesAreWiredBetweenBootAndKubernetes(t *testing.T) {
	r := newRig(t)
	await := func(done func() bool) error {
		for start := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
			if time.Since(start) > time.Minute {
				return errors.New("it did not happen")
			}
		}
		return nil
	}
	var early fakeengine.Container
	r.Kind = fakeengine.Kind{
		Engine:  r.fake,
		Booting: func() error { return await(func() bool { return len(r.fake.Requests("/logs")) > 0 }) },
		Booted: func() error {
			err := await(func() bool { return r.hostsFile("dev-control-plane", "_default") != "" })
			early = r.fake.Container("dev-control-plane")
			return err
		},
	}
	_, _, err := r.Create(t.Context(), CreateOptions{Name: "dev"})
	expect.OK(t, err)
	expect.Equal(t, "the record, while kind runs", early.Files["/"+r.recordPath()], "")
}

func TestFailedCreateDeletesItsNodesUnlessRetained(t *testing.T) {
	for _, failure := range []string{"kubeadm failed", "cannot reach", "context canceled"} {
		for retain, want := range map[bool][]string{false: {"kreg"}, true: {"dev-control-plane", "kreg"}} {
			r := newRig(t)
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			r.Kind = fakeengine.Kind{Engine: r.fake, Booted: func() error {
				switch failure {
				case "cannot reach":
					r.fake.Edit("dev-control-plane", func(c *fakeengine.Container) { c.Networks = nil })
					return nil
				case "context canceled":
					interrupt()
					// kind goes on until its nodes or its process are gone.
					for len(r.fake.Containers()) > 1 && t.Context().Err() == nil {
						time.Sleep(10 * time.Millisecond)
					}
				}
				return errors.New("kubeadm failed")
			}}
			_, created, err := r.Create(ctx, CreateOptions{Name: "dev", Retain: retain})
			expect.Error(t, err, failure)
			expect.Equal(t, "created", created, false)
			expect.Equal(t, "containers after "+failure, r.fake.Containers(), want)
		}
	}
}

func TestCreateNeverDeletesAnothersCluster(t *testing.T) {
	for name, arrange := range map[string]func(*rig, *CreateOptions){
		"made while the image is fetched": func(r *rig, options *CreateOptions) {
			options.NodeImage = func(_ context.Context, _, image string) (string, error) {
				r.fake.AddCluster("dev", 0)
				return image, nil
			}
		},
		"made just after kind has looked": func(r *rig, _ *CreateOptions) {
			r.Kind = fakeengine.Kind{Engine: r.fake, Checked: func() { r.fake.AddCluster("dev", 0) }}
		},
		"has only its load balancer so far": func(r *rig, _ *CreateOptions) {
			labels := map[string]string{clusterLabel: "dev", roleLabel: "external-load-balancer"}
			r.fake.Add(fakeengine.Container{Name: "dev-external-load-balancer", Config: container.Config{Labels: labels}})
		},
	} {
		for _, flavor := range []fakeengine.Flavor{fakeengine.Docker, fakeengine.Podman} {
			t.Run(name+" on "+string(flavor), func(t *testing.T) {
				r := newRigOn(t, flavor)
				options := CreateOptions{Name: "dev"}
				arrange(r, &options)
				_, _, err := r.Create(t.Context(), options)
				expect.Error(t, err, "left alone")
				expect.Equal(t, "containers", len(r.fake.Containers()), 2)
			})
		}
	}
}

func TestFailureBeforeKindDeletesNothing(t *testing.T) {
	r := newRig(t)
	r.NodeAddress = "no-port"
	_, _, err := r.Create(t.Context(), CreateOptions{Name: "dev", NodeImage: func(_ context.Context, _, image string) (string, error) {
		r.fake.AddCluster("dev", 0)
		return image, nil
	}})
	expect.Error(t, err, "--node-address")
	expect.Equal(t, "containers", r.fake.Containers(), []string{"dev-control-plane", "kreg"})
}

func TestLoadBalancerImageComesThroughTheRegistry(t *testing.T) {
	r := newRig(t)
	r.fake.AddImage(fakeengine.Image{Tags: []string{loadBalancerImage}}) // Not the one that is pinned.
	var asked []string
	var loaded []Image
	options := CreateOptions{Name: "one", Image: "kindest/node:v1"}
	options.NodeImage = func(_ context.Context, _, image string) (string, error) {
		asked = append(asked, image)
		repository, _, _ := strings.Cut(strings.TrimPrefix(image, "docker.io/"), ":")
		local := repository + ":kreg-" + strings.Repeat("a", 32)
		loaded = append(loaded, Image{Name: local, ID: r.fake.AddImage(fakeengine.Image{Tags: []string{local}})})
		return local, nil
	}
	_, _, err := r.Create(t.Context(), options)
	expect.OK(t, err)
	expect.Equal(t, "images of one control plane", asked, []string{"kindest/node:v1"})

	asked, loaded = nil, nil
	options.Name, options.Config = "ha", configWith("control-plane", "control-plane", "control-plane")
	c, _, err := r.Create(t.Context(), options)
	expect.OK(t, err)
	expect.Equal(t, "images of three", asked, []string{"kindest/node:v1", loadBalancerImage})
	expect.Equal(t, "the load balancer", c.LoadBalancer, "ha-external-load-balancer")
	expect.Equal(t, "the cluster's images", expect.Must(r.Images(t.Context(), c)), loaded)
	expect.Equal(t, "commands on the load balancer", len(r.fake.Container(c.LoadBalancer).Commands), 0)
}

// kreg repeats what kind does not export. This fails when a new kind differs.
func TestFactsAboutTheLinkedKind(t *testing.T) {
	module := expect.Must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/kind").Output())
	for file, want := range map[string]string{
		"loadbalancer/const.go":       `"` + loadBalancerImage + `"`,
		"providers/common/cgroups.go": "Reached target .*Multi-User System.*|detected cgroup v1",
		"create/create.go":            "node(s) already exist",
	} {
		path := filepath.Join(strings.TrimSpace(string(module)), "pkg", "cluster", "internal", file)
		expect.Contains(t, string(expect.Must(os.ReadFile(path))), want)
	}
}

func TestDelete(t *testing.T) {
	r := newRig(t)
	r.fake.AddCluster("dev", 1)
	r.fake.AddCluster("other", 0)
	restore := r.fake.Fail("GET /containers/json", "out of order")
	_, err := r.Delete(t.Context(), "dev", "")
	expect.Error(t, err, "out of order")
	restore()
	expect.Equal(t, "found", expect.Must(r.Delete(t.Context(), "dev", "")), true)
	expect.Equal(t, "found again", expect.Must(r.Delete(t.Context(), "dev", "")), false)
	expect.Equal(t, "containers", r.fake.Containers(), []string{"kreg", "other-control-plane"})
	_, err = r.Delete(t.Context(), "../other", "")
	expect.Error(t, err, "not a cluster name")
}
