// Package subscription reads the part of an OLM Subscription that configures an
// operator's Deployments.
package subscription

import (
	"os"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// ReadConfig reads a YAML or JSON file that holds the fields of a
// SubscriptionConfig, or a whole Subscription. An unknown field is an error.
func ReadConfig(path string) (*v1alpha1.SubscriptionConfig, error) {
	docs, err := readDocuments(path)
	if err != nil {
		return nil, err
	}
	// A Subscription is often saved together with its OperatorGroup.
	if subscriptions := slices.DeleteFunc(slices.Clone(docs), notSubscription); len(subscriptions) > 0 {
		docs = subscriptions
	}
	config := &v1alpha1.SubscriptionConfig{}
	if len(docs) == 0 {
		return config, nil
	}
	if len(docs) > 1 {
		const message = "a second document; put the whole config into one"
		return nil, &kubeyaml.Error{File: path, Line: docs[1].Line, Message: message}
	}
	if notSubscription(docs[0]) {
		err = docs[0].DecodeStrict(config)
	} else {
		err = docs[0].DecodeStrict(&v1alpha1.Subscription{Spec: &v1alpha1.SubscriptionSpec{Config: config}})
	}
	if err != nil {
		return nil, err
	}
	return config, nil
}

func readDocuments(path string) ([]kubeyaml.Document, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := kubeyaml.ReadAll(file, path)
	if err != nil {
		return nil, err
	}
	return kubeyaml.Documents(data, path)
}

func notSubscription(doc kubeyaml.Document) bool {
	fields, _ := doc.Value.(map[string]any)
	return fields["kind"] != v1alpha1.SubscriptionKind
}
