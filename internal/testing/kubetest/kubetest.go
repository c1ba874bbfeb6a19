// Package kubetest is an in-memory stand-in for a Kubernetes API server. It
// stores what it is given and runs no controllers: a test writes statuses itself.
package kubetest

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/kube"
)

// Server serves the common built-in kinds, and the kinds of the CRDs that it holds.
type Server struct {
	// Kubeconfig is a file whose current context, kind-test, is this server.
	Kubeconfig string
	// Mux takes handlers for paths that need more than storage, such as a pod's log.
	Mux *http.ServeMux
	// Admit, if set, sees each object before a client's write is stored.
	// It may change the object, to play a controller, or refuse it.
	Admit func(*unstructured.Unstructured) error
	// BeforeRead, if set, runs before each GET, which lets a controller act between a client's polls.
	BeforeRead func()

	t       testing.TB
	mu      sync.Mutex
	objects map[key]*unstructured.Unstructured
}

// key leaves out the version, so that an object can be read in any.
type key struct{ groupKind, namespace, name string }

func keyOf(ref kube.Ref) key {
	return key{ref.GroupKind().String(), ref.Namespace, ref.Name}
}

// New starts a server that holds the objects of the given YAML streams.
func New(t testing.TB, streams ...string) *Server {
	t.Helper()
	s := &Server{
		Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"),
		Mux:        http.NewServeMux(),
		t:          t,
		objects:    map[key]*unstructured.Unstructured{},
	}
	s.Mux.HandleFunc("/", s.serve)
	s.Mux.HandleFunc("/version", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"gitVersion": "v1.34.0"}`))
	})
	server := httptest.NewServer(s.Mux)
	t.Cleanup(server.Close)
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "kind-test",
		Contexts:       map[string]*clientcmdapi.Context{"kind-test": {Cluster: "kind-test"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"kind-test": {Server: server.URL}},
	}, s.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	s.Put(streams...)
	return s
}

// Client connects to the server, and polls it quickly.
func (s *Server) Client(opts kube.Options) *kube.Client {
	s.t.Helper()
	opts.Kubeconfig = s.Kubeconfig
	opts.Interval = time.Millisecond
	c, err := kube.Connect(opts)
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

// Put stores the objects of YAML streams. An object's UID defaults to its name.
func (s *Server) Put(streams ...string) {
	s.t.Helper()
	for _, obj := range Parse(s.t, streams...) {
		s.Store(obj)
	}
}

// Parse reads YAML streams.
func Parse(t testing.TB, streams ...string) []*unstructured.Unstructured {
	t.Helper()
	var objs []*unstructured.Unstructured
	for document := range strings.SplitSeq(strings.Join(streams, "\n---\n"), "\n---\n") {
		if strings.TrimSpace(document) == "" {
			continue
		}
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), obj); err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		objs = append(objs, obj)
	}
	return objs
}

// Objects returns copies of all that is stored, sorted.
func (s *Server) Objects() []*unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	var objs []*unstructured.Unstructured
	for _, obj := range s.objects {
		objs = append(objs, obj.DeepCopy())
	}
	slices.SortFunc(objs, func(a, b *unstructured.Unstructured) int {
		return cmp.Compare(kube.RefOf(a).String(), kube.RefOf(b).String())
	})
	return objs
}

// Store is Put for an object.
func (s *Server) Store(obj *unstructured.Unstructured) {
	s.mu.Lock()
	defer s.mu.Unlock()
	obj.SetUID(cmp.Or(obj.GetUID(), types.UID(obj.GetName())))
	s.objects[keyOf(kube.RefOf(obj))] = obj.DeepCopy()
}

// Load returns a copy of an object, or nil.
func (s *Server) Load(ref kube.Ref) *unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[keyOf(ref)].DeepCopy()
}

// Remove deletes an object at once.
func (s *Server) Remove(ref kube.Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.objects, keyOf(ref))
}
