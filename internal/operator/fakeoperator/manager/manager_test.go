package manager

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/kubetest"
)

func newManager(t *testing.T) *Manager {
	server := kubetest.New(t,
		"{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.g}, spec: {group: g, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true}]}}",
		"{apiVersion: g/v1, kind: Widget, metadata: {name: w, namespace: watched, generation: 4}}",
		"{apiVersion: g/v1, kind: Widget, metadata: {name: w, namespace: other}}",
	)
	return &Manager{Group: "g", APIVersion: "v1", Version: "0.2.0", Namespaces: []string{"watched"}, Kube: server.Client(kube.Options{}), Log: expect.Silence()}
}

func TestReconcileStampsHoldsAndReleases(t *testing.T) {
	m, ctx := newManager(t), t.Context()
	m.Finalizer = true
	settle := func(namespace string) (*widget, error) {
		for range 2 {
			if err := m.reconcileAll(ctx); err != nil {
				t.Fatal(err)
			}
		}
		return kube.GetAs[widget](ctx, m.Kube, m.ref(namespace, "w"))
	}
	w, err := settle("watched")
	if err != nil || w.Status.OperatorVersion != "0.2.0" || w.Status.ObservedGeneration != 4 || len(w.Metadata.Finalizers) != 1 {
		t.Errorf("the watched Widget is %+v, %v", w, err)
	}
	if w, err := settle("other"); err != nil || w.Status.OperatorVersion != "" {
		t.Errorf("the other Widget is %+v, %v", w, err)
	}
	if err := m.Kube.Delete(ctx, m.ref("watched", "w")); err != nil {
		t.Fatal(err)
	}
	if w, err := settle("watched"); !kube.IsAbsent(err) {
		t.Errorf("the deleted Widget is %+v, %v", w, err)
	}
}

func TestRunAnswersProbesAndStops(t *testing.T) {
	for neverReady, want := range map[bool]int{false: http.StatusOK, true: http.StatusServiceUnavailable} {
		m := newManager(t)
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		m.Probes, m.NeverReady = listener, neverReady
		ctx, cancel := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() { stopped <- m.Run(ctx) }()
		for path, want := range map[string]int{LivePath: http.StatusOK, ReadyPath: want} {
			response, err := http.Get("http://" + listener.Addr().String() + path)
			if err != nil {
				t.Fatal(err)
			}
			if response.Body.Close(); response.StatusCode != want {
				t.Errorf("neverReady=%v: %s answered %s", neverReady, path, response.Status)
			}
		}
		cancel()
		if err := <-stopped; err != nil {
			t.Errorf("stopping: %v", err)
		}
	}
}

func TestWebhooks(t *testing.T) {
	widget := func(version, spec string) string {
		return `{"apiVersion":"g/` + version + `","kind":"Widget","spec":` + spec + `}`
	}
	admission := func(spec string) string { return `{"request":{"uid":"u","object":` + widget("v1", spec) + `}}` }
	conversion := func(to, object string) string {
		return `{"request":{"uid":"u","desiredAPIVersion":"g/` + to + `","objects":[` + object + `]}}`
	}
	v1, v2 := widget("v1", `{"message":"hi","size":3}`), widget("v2", `{"size":3,"text":"hi"}`)
	for _, tc := range []struct{ path, body, want string }{
		{ValidatePath, admission(`{"size":100}`), `"uid":"u","allowed":true`},
		{ValidatePath, admission(`{"size":101}`), "spec.size is 101, and may be at most 100"},
		{ValidatePath, `{}`, "no request"},
		{MutatePath, admission(`{}`), `"patchType":"JSONPatch"`},
		{ConvertPath, conversion("v2", v1), v2},
		{ConvertPath, conversion("v1", v2), v1},
	} {
		recorder := httptest.NewRecorder()
		(&Manager{}).webhooks().ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, tc.path, strings.NewReader(tc.body)))
		if got := recorder.Body.String(); !strings.Contains(got, tc.want) {
			t.Errorf("%s %s: got %s, want %s", tc.path, tc.body, got, tc.want)
		}
	}
}
