// Package manager is the fake operator itself: the program that runs in its pod.
package manager

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/kreg-dev/kreg/internal/kube"
)

// Where the manager listens and finds its certificate, as kubebuilder's do.
const (
	ProbePort   = 8081
	WebhookPort = 9443
	CertDir     = "/tmp/k8s-webhook-server/serving-certs"
)

// The paths that the manager serves.
const (
	LivePath     = "/healthz"
	ReadyPath    = "/readyz"
	ValidatePath = "/validate"
	MutatePath   = "/mutate"
	ConvertPath  = "/convert"
)

// Kind is the one kind that the operator owns.
const Kind = "Widget"

// Manager is one running version of the operator.
type Manager struct {
	// Group and APIVersion are those that it reads Widgets in.
	Group, APIVersion string
	// Version is what it writes into each Widget's status.
	Version string
	// Namespaces are those that it watches; "" stands for all.
	Namespaces []string
	// Finalizer makes it hold each Widget until it has seen the deletion.
	Finalizer bool
	// NeverReady makes it fail its readiness probe, and reconcile nothing.
	NeverReady bool

	Kube *kube.Client
	Log  logrus.FieldLogger

	// Probes and Webhooks take its two servers. Webhooks may be nil.
	Probes, Webhooks net.Listener
	// CertDir holds tls.crt and tls.key for Webhooks.
	CertDir string
}

// RunInPod is Run with the pod's own service account and the usual ports.
func (m *Manager) RunInPod(ctx context.Context, withWebhooks bool) error {
	config, err := rest.InClusterConfig()
	if err != nil {
		return fmt.Errorf("the fake operator runs only in a pod: %w", err)
	}
	m.Kube, err = kube.New(config, kube.Options{})
	if err != nil {
		return err
	}
	if withWebhooks {
		m.CertDir = CertDir
		m.Webhooks, err = net.Listen("tcp", fmt.Sprint(":", WebhookPort))
		if err != nil {
			return err
		}
	}
	m.Probes, err = net.Listen("tcp", fmt.Sprint(":", ProbePort))
	if err != nil {
		return err
	}
	return m.Run(ctx)
}

// Run serves and reconciles until ctx ends, which is not an error.
func (m *Manager) Run(ctx context.Context) error {
	if m.Webhooks != nil {
		if _, err := m.certificate(nil); err != nil {
			return err
		}
	}
	m.Log.Infof("version %s is watching the Widgets of %s", m.Version, m.Group)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serve(ctx, m.Probes, m.probes()) })
	if m.Webhooks != nil {
		config := &tls.Config{GetCertificate: m.certificate, MinVersion: tls.VersionTLS12}
		group.Go(func() error { return serve(ctx, tls.NewListener(m.Webhooks, config), m.webhooks()) })
	}
	if m.NeverReady {
		m.Log.Warnf("version %s was made with --never-ready, and will not become ready", m.Version)
	} else {
		group.Go(func() error {
			m.reconcileForever(ctx)
			return nil
		})
	}
	return group.Wait()
}

// certificate reads the files at each handshake, since their Secret is rotated in place.
func (m *Manager) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(filepath.Join(m.CertDir, "tls.crt"), filepath.Join(m.CertDir, "tls.key"))
	if err != nil {
		return nil, fmt.Errorf("the webhooks have no certificate: %w; mount a TLS Secret at %s", err, m.CertDir)
	}
	return &certificate, nil
}

func (m *Manager) probes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc(LivePath, func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc(ReadyPath, func(w http.ResponseWriter, _ *http.Request) {
		if m.NeverReady {
			http.Error(w, "made with --never-ready", http.StatusServiceUnavailable)
		}
	})
	return mux
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := server.Shutdown(ctx); errors.Is(err, context.DeadlineExceeded) {
		return server.Close()
	}
	return nil
}
