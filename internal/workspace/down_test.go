package workspace_test

import (
	"net"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/cluster/doctor"
	"github.com/kreg-dev/kreg/internal/host/statedir"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
	"github.com/kreg-dev/kreg/internal/workspace"
)

func TestDoctorStartsNothingUnlessItFixesAndPurgeLeavesNothing(t *testing.T) {
	fakeengine.SkipSelfBuild(t)
	fake := fakeengine.Start(t, fakeengine.Docker)
	fake.Use()
	t.Setenv("PATH", t.TempDir())
	listener := expect.Must(net.Listen("tcp", "127.0.0.1:0"))
	expect.OK(t, listener.Close())
	lock := "version: 1\nimages:\n  - quay.io/app:1@sha256:" + strings.Repeat("a", 64) + "\n"
	w := workspace.Open(workspace.Options{
		Dir:   expect.Files(t, t.TempDir(), map[string]string{"kreg.lock": lock}),
		Port:  listener.Addr().(*net.TCPAddr).Port,
		State: statedir.Dir(t.TempDir()),
	})
	defer w.Close(t.Context())

	expect.Equal(t, "healthy", expect.Must(w.Doctor(t.Context(), doctor.Options{})).Healthy, false)
	expect.Equal(t, "containers", len(fake.Containers()), 0)
	var fixed []string
	for _, finding := range expect.Must(w.Doctor(t.Context(), doctor.Options{Fix: true})).Findings {
		if finding.Status == doctor.Fixed {
			fixed = append(fixed, finding.Link)
		}
	}
	expect.Equal(t, "fixed", fixed, []string{"container", "lock"})

	fake.AddCluster("dev", 0)
	expect.Must(w.AttachCluster(t.Context(), "dev"))
	stopped := expect.Must(w.Down(t.Context(), false))
	expect.Equal(t, "clusters", stopped.Clusters, []string{"dev"})
	expect.Equal(t, "volumes and images", len(fake.Volumes())+len(fake.Tags()), 2)
	stopped = expect.Must(w.Purge(t.Context()))
	expect.Equal(t, "images named", len(stopped.Images), 1)
	expect.Equal(t, "volumes and images", len(fake.Volumes())+len(fake.Tags()), 0)
}
