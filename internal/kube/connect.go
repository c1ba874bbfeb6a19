// Package kube is kreg's access to a Kubernetes cluster: it connects, applies
// and reads objects of any kind, and waits for them. A wait that fails says why.
package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Options choose a cluster and tune waiting. The zero value connects to the
// current context, provided that kind made it.
type Options struct {
	// Kubeconfig is a file to use in place of $KUBECONFIG and ~/.kube/config.
	Kubeconfig string
	// Context names a context. Only a named one may be other than kind's.
	Context string
	// Refused says why kreg refused to serve an image, named as in a pod.
	// It returns "" if kreg refused nothing of that name.
	Refused func(ctx context.Context, image string) string
	// Waiting is told each time that the reason for a wait changes.
	Waiting func(what, reason string)
	// Interval is the time between two polls of the cluster: 250 ms if zero.
	Interval time.Duration
}

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	// Context is the name of the kubeconfig context in use.
	Context string
	// Namespace is the context's namespace, or "default".
	Namespace string

	opts       Options
	kubeconfig *clientcmdapi.Config
	rest       rest.Interface
	dynamic    dynamic.Interface

	mu        sync.Mutex
	resources map[string][]metav1.APIResource // by apiVersion
}

// Connect reads the kubeconfig. It sends no request.
func Connect(opts Options) (*Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = opts.Kubeconfig
	rules.MigrationRules = nil
	file, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	name, err := chooseContext(file, opts.Context)
	if err != nil {
		return nil, err
	}
	loader := clientcmd.NewNonInteractiveClientConfig(*file, name, &clientcmd.ConfigOverrides{}, rules)
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("context %q: %w", name, err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, fmt.Errorf("context %q: %w", name, err)
	}
	c, err := New(config, opts)
	if err != nil {
		return nil, fmt.Errorf("context %q: %w", name, err)
	}
	c.Context = name
	c.Namespace = namespace
	c.kubeconfig = file
	return c, nil
}

// New returns a client for a ready-made configuration, such as a pod's own.
func New(config *rest.Config, opts Options) (*Client, error) {
	config = dynamic.ConfigFor(config)
	config.UserAgent = fieldManager
	config.WarningHandler = rest.NoWarnings{}
	config.QPS = -1 // The default, 5 a second, would be most of the time that an install takes.
	config.Timeout = time.Minute
	config.GroupVersion = nil
	raw, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	if opts.Interval == 0 {
		opts.Interval = 250 * time.Millisecond
	}
	return &Client{
		Namespace: metav1.NamespaceDefault,
		opts:      opts,
		rest:      raw,
		dynamic:   dynamic.New(raw),
		resources: map[string][]metav1.APIResource{},
	}, nil
}

func chooseContext(file *clientcmdapi.Config, named string) (string, error) {
	names := slices.Sorted(maps.Keys(file.Contexts))
	if len(names) == 0 {
		return "", errors.New("the kubeconfig has no contexts: run `kreg cluster create`, or pass --kubeconfig")
	}
	advice := "pass --context with one of " + strings.Join(names, ", ")
	if named != "" {
		if file.Contexts[named] == nil {
			return "", fmt.Errorf("the kubeconfig has no context %q: %s", named, advice)
		}
		return named, nil
	}

	current := file.CurrentContext
	if file.Contexts[current] == nil {
		return "", fmt.Errorf("the kubeconfig has no current context: %s", advice)
	}
	isKind := strings.HasPrefix(current, "kind-") && strings.HasPrefix(file.Contexts[current].Cluster, "kind-")
	if !isKind {
		return "", fmt.Errorf("the current context, %q, is not a kind cluster, "+
			"and kreg uses such a cluster only when it is named: %s", current, advice)
	}
	return current, nil
}
