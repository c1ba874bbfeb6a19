//go:build e2e

package e2e

import (
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestSkopeoPushesAndPulls(t *testing.T) {
	expect.Programs(t, "skopeo")
	r := shared(t)
	push(t, r.host+"/skopeo:in", workload(t, "skopeo"))
	skopeo := func(from, to string) {
		r.run(t, "skopeo", "--insecure-policy", "copy", "--preserve-digests", "--src-tls-verify=false", "--dest-tls-verify=false", from, to)
	}
	skopeo("docker://"+r.host+"/skopeo:in", "oci:layout:1")
	skopeo("oci:layout:1", "docker://"+r.host+"/skopeo/copy:out")
	r.holds(t, "skopeo/copy:out", digestOf(t, workload(t, "skopeo")))
}
