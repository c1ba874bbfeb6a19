package upgrade

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
)

// onStep acts when a step of that title has passed.
type onStep struct {
	logrus.FieldLogger
	title string
	act   func()
}

func (o onStep) Infof(format string, args ...any) {
	if strings.Contains(fmt.Sprintf(format, args...), o.title) {
		o.act()
	}
}

func TestHarmWhileAReleaseSettlesFailsTheHop(t *testing.T) {
	for harm, want := range map[string]string{
		podOf("a", "first", 2):                           "container main of Pod upgrade-test/a-pod restarted after the release was ready: exit code 2 (Error)\n  | panic: late",
		strings.Replace(widget, "size: 3", "size: 4", 1): "spec.size was 3 and is now 4",
	} {
		w := newWorld(t)
		w.Put(podOf("a", "first", 1))
		w.Mux.HandleFunc("/api/v1/namespaces/upgrade-test/pods/a-pod/log", func(reply http.ResponseWriter, r *http.Request) {
			if r.FormValue("previous") == "true" {
				fmt.Fprintln(reply, "panic: late")
			}
		})
		w.opts.Log = onStep{w.opts.Log, "2: intact", func() { time.AfterFunc(200*time.Millisecond, func() { w.Put(harm) }) }}
		wantVerdict(t, w.run(t.Context(), twoReleases+"settle: 1m")[0], "2: steady", want)
	}
}

func TestSettlingAllowsEarlierRestartsAndReplacedPods(t *testing.T) {
	for _, later := range []string{podOf("a", "first", 1), podOf("a", "second", 0)} {
		w := newWorld(t)
		w.Put(podOf("a", "first", 1))
		w.opts.Log = onStep{w.opts.Log, "2: intact", func() { w.Put(later) }}
		wantVerdict(t, w.run(t.Context(), twoReleases)[0], "passed")
	}
}

func TestSettlingOverlapsTheChecks(t *testing.T) {
	path := newWorld(t).run(t.Context(), strings.Replace(twoReleases, "2.yaml", "2.yaml, checks: [{name: slow, run: sleep 2}]", 1)+"settle: 2s")[0]
	wantVerdict(t, path, "passed")
	for _, step := range path.Steps {
		if step.Name == "steady" && step.Seconds >= 2 {
			t.Errorf("%s took %.1fs", path.Title(step), step.Seconds)
		}
	}
}
