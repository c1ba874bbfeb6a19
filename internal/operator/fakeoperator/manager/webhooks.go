package manager

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	maxSize        = 100
	maxReviewBytes = 16 << 20
)

// MessageField is the name that an API version gives to a Widget's message.
// The rename gives the conversion webhook something to do.
func MessageField(apiVersion string) string {
	if apiVersion == "v1" {
		return "message"
	}
	return "text"
}

func (m *Manager) webhooks() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+ValidatePath, review(admit(validate)))
	mux.Handle("POST "+MutatePath, review(admit(m.mutate)))
	mux.Handle("POST "+ConvertPath, review(convert))
	return mux
}

// review serves a function that answers a review in place.
func review[T any](answer func(*T) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body := new(T)
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReviewBytes)).Decode(body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if err := answer(body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body) // Only the caller could be told that it hung up.
	}
}

// decision changes the response, which starts as an approval, to the admission of an object.
type decision func(*unstructured.Unstructured, *admissionv1.AdmissionResponse) error

func admit(decide decision) func(*admissionv1.AdmissionReview) error {
	return func(review *admissionv1.AdmissionReview) error {
		request := review.Request
		if request == nil {
			return errors.New("the review has no request")
		}
		obj := &unstructured.Unstructured{}
		if err := obj.UnmarshalJSON(request.Object.Raw); err != nil {
			return err
		}
		review.Request = nil
		review.Response = &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
		return decide(obj, review.Response)
	}
}

func validate(obj *unstructured.Unstructured, response *admissionv1.AdmissionResponse) error {
	if size, _, _ := unstructured.NestedInt64(obj.Object, "spec", "size"); size > maxSize {
		response.Allowed = false
		message := fmt.Sprintf("spec.size is %d, and may be at most %d", size, maxSize)
		response.Result = &metav1.Status{Code: http.StatusForbidden, Message: message}
	}
	return nil
}

func (m *Manager) mutate(obj *unstructured.Unstructured, response *admissionv1.AdmissionResponse) (err error) {
	annotations := obj.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[m.Group+"/admitted-by"] = m.Version
	response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	response.Patch, err = json.Marshal([]struct {
		Op    string            `json:"op"`
		Path  string            `json:"path"`
		Value map[string]string `json:"value"`
	}{{"add", "/metadata/annotations", annotations}})
	return err
}

func convert(review *apiextensionsv1.ConversionReview) error {
	request := review.Request
	if request == nil {
		return errors.New("the review has no request")
	}
	review.Request = nil
	success := metav1.Status{Status: metav1.StatusSuccess}
	review.Response = &apiextensionsv1.ConversionResponse{UID: request.UID, Result: success}
	_, desired, _ := strings.Cut(request.DesiredAPIVersion, "/")
	for _, raw := range request.Objects {
		obj := &unstructured.Unstructured{}
		if err := obj.UnmarshalJSON(raw.Raw); err != nil {
			return err
		}
		from := MessageField(obj.GroupVersionKind().Version)
		if message, ok, _ := unstructured.NestedString(obj.Object, "spec", from); ok {
			unstructured.RemoveNestedField(obj.Object, "spec", from)
			if err := unstructured.SetNestedField(obj.Object, message, "spec", MessageField(desired)); err != nil {
				return err
			}
		}
		obj.SetAPIVersion(request.DesiredAPIVersion)
		review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Object: obj})
	}
	return nil
}
