package kube

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/base/brief"
)

// Condition is the part of a status condition that all kinds share.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// ObservedGeneration is zero where the controller does not record it.
	ObservedGeneration int64 `json:"observedGeneration"`
}

func (c Condition) String() string {
	text := c.Type + "=" + c.Status
	if c.Reason != "" {
		text += " (" + c.Reason + ")"
	}
	if c.Message != "" {
		text += ": " + brief.Line(c.Message)
	}
	return text
}

// failing guesses at polarity, which Kubernetes leaves to a condition's name.
func (c Condition) failing() bool {
	trueIsBad := containsAny(c.Type,
		"Fail", "Error", "Degraded", "Unhealthy", "Missing", "Terminating", "Remaining", "NonStructural")
	if trueIsBad {
		return c.Status == "True"
	}
	return c.Type != "" && c.Status != "True"
}

// Conditions returns an object's status conditions.
func Conditions(obj *unstructured.Unstructured) []Condition {
	value, err := As[struct {
		Status struct {
			Conditions []Condition `json:"conditions"`
		} `json:"status"`
	}](obj)
	if err != nil {
		return nil // A custom resource may give its status any shape.
	}
	return value.Status.Conditions
}

// FindCondition returns an object's condition of the given type.
func FindCondition(obj *unstructured.Unstructured, conditionType string) (Condition, bool) {
	for _, condition := range Conditions(obj) {
		if condition.Type == conditionType {
			return condition, true
		}
	}
	return Condition{}, false
}
