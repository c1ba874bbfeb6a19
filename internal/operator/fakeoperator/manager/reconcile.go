package manager

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kreg-dev/kreg/internal/kube"
)

// Listing a test's few Widgets is cheap, and unlike a watch it needs no care
// when the CRD is replaced under it.
const reconcileInterval = 300 * time.Millisecond

// widget is the part of a Widget that the manager reads, and a patch of it.
type widget struct {
	Metadata widgetMetadata `json:"metadata"`
	Status   widgetStatus   `json:"status,omitzero"`
}

type widgetMetadata struct {
	Name              string       `json:"name,omitempty"`
	Namespace         string       `json:"namespace,omitempty"`
	Generation        int64        `json:"generation,omitempty"`
	ResourceVersion   string       `json:"resourceVersion,omitempty"`
	DeletionTimestamp *metav1.Time `json:"deletionTimestamp,omitempty"`
	Finalizers        []string     `json:"finalizers,omitzero"`
}

type widgetStatus struct {
	OperatorVersion    string             `json:"operatorVersion"`
	ObservedGeneration int64              `json:"observedGeneration"`
	Conditions         []metav1.Condition `json:"conditions"`
}

func (m *Manager) reconcileForever(ctx context.Context) {
	logged := "" // A lasting error is logged once.
	for {
		err := m.reconcileAll(ctx)
		if err == nil {
			logged = ""
		} else if err.Error() != logged && ctx.Err() == nil {
			logged = err.Error()
			m.Log.Warn(logged)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(reconcileInterval):
		}
	}
}

func (m *Manager) reconcileAll(ctx context.Context) error {
	var errs []error
	for _, namespace := range m.Namespaces {
		widgets, err := kube.ListAs[widget](ctx, m.Kube, m.ref(namespace, ""), "")
		errs = append(errs, err)
		for _, w := range widgets {
			errs = append(errs, m.reconcile(ctx, w))
		}
	}
	return errors.Join(errs...)
}

func (m *Manager) ref(namespace, name string) kube.Ref {
	return kube.Ref{APIVersion: m.Group + "/" + m.APIVersion, Kind: Kind, Namespace: namespace, Name: name}
}

// reconcile makes at most one write, on condition that w is still current.
func (m *Manager) reconcile(ctx context.Context, w *widget) error {
	finalizer := m.Group + "/cleanup"
	held := slices.Index(w.Metadata.Finalizers, finalizer)
	deleted := w.Metadata.DeletionTimestamp != nil
	patch := widget{Metadata: widgetMetadata{ResourceVersion: w.Metadata.ResourceVersion}}
	switch {
	case deleted && held >= 0:
		patch.Metadata.Finalizers = slices.Delete(w.Metadata.Finalizers, held, held+1)
		return m.patch(ctx, w, "released", patch)
	case deleted:
		return nil
	case m.Finalizer && held < 0:
		patch.Metadata.Finalizers = append(w.Metadata.Finalizers, finalizer)
		return m.patch(ctx, w, "holds", patch)
	case w.Status.OperatorVersion == m.Version && w.Status.ObservedGeneration == w.Metadata.Generation:
		return nil
	}
	patch.Status = widgetStatus{m.Version, w.Metadata.Generation, w.Status.Conditions}
	meta.SetStatusCondition(&patch.Status.Conditions, metav1.Condition{
		Type: "Ready", Status: metav1.ConditionTrue, ObservedGeneration: w.Metadata.Generation,
		Reason: "Reconciled", Message: "Reconciled by version " + m.Version,
	})
	return m.patch(ctx, w, "stamped", patch, "status")
}

func (m *Manager) patch(ctx context.Context, w *widget, did string, patch widget, subresources ...string) error {
	ref := m.ref(w.Metadata.Namespace, w.Metadata.Name)
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	if err := m.Kube.Merge(ctx, ref, body, subresources...); err != nil {
		return err
	}
	m.Log.Infof("version %s %s %s", m.Version, did, ref)
	return nil
}
