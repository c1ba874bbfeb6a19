package upgrade

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestHarmToASampleFailsTheHop(t *testing.T) {
	for _, tc := range []struct{ old, new, want string }{
		{"size: 3", "size: 3, added: true", "passed"},
		{"size: 3", "size: 4", "spec.size was 3 and is now 4"},
		{"size: 3", "", "spec.size was 3 and is gone"},
		{"name: w,", "name: w, uid: other,", "deleted and made again"},
		{"name: w,", "name: w, deletionTimestamp: '2020-01-01T00:00:00Z',", "is being deleted"},
	} {
		w := newWorld(t)
		w.onUpgrade = func() error { w.Put(strings.Replace(widget, tc.old, tc.new, 1)); return nil }
		if path := w.run(t.Context(), twoReleases)[0]; tc.want == "passed" {
			wantVerdict(t, path, "passed")
		} else {
			wantVerdict(t, path, "2: intact", "Widget upgrade-test/w", tc.want)
		}
	}
}

func TestANewlyServedVersionMustHoldSomething(t *testing.T) {
	for spec, want := range map[string]string{
		`{"width": 3}`: "passed",
		`{}`:           "2: intact: gave up on the sample Widget upgrade-test/w: in example.com/v2, which is newly served, it is empty",
		`{"width": 0}`: "2: intact",
	} {
		w := newWorld(t, "}}}}}}}\n", `}}}}}}}
  - {name: v2, served: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {width: {type: integer}}}}}}}
  conversion: {strategy: Webhook, webhook: {clientConfig: {url: "https://convert.invalid"}}}
`)
		w.Mux.HandleFunc("/apis/example.com/v2/namespaces/upgrade-test/widgets/w", func(reply http.ResponseWriter, _ *http.Request) {
			reply.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(reply, `{"apiVersion": "example.com/v2", "kind": "Widget", "metadata": {"name": "w", "uid": "w"}, "spec": %s}`, spec)
		})
		wantVerdict(t, w.run(t.Context(), twoReleases)[0], want)
	}
}

func TestASampleMayLoseOnlyWhatIsAccepted(t *testing.T) {
	for left, want := range map[string]string{"colour: red": "passed", "": `2: intact: gave up on the sample Widget upgrade-test/w: in example.com/v1, spec.colour was "red"`} {
		w := newWorld(t, "size: {type: integer}", "colour: {type: string}")
		w.write("1.yaml", strings.Replace(widgetCRD, "size:", "colour: {type: string}, size:", 1)+"---"+manager)
		w.write("widget.yaml", strings.Replace(widget, "size: 3", "size: 3, colour: red", 1))
		w.write("accept.yaml", `accept:
- {crd: widgets.example.com, check: field-removed, reason: unused}
- {crd: widgets.example.com, check: object-pruned, reason: unused}`)
		w.onUpgrade = func() error { w.Put(strings.Replace(widget, "size: 3", left, 1)); return nil }
		wantVerdict(t, w.run(t.Context(), twoReleases+"accept: accept.yaml")[0], want)
	}
}
