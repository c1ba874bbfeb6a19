package bundle_test

import (
	"fmt"
	"log"
	"os"

	"github.com/kreg-dev/kreg/operator/bundle"
)

func ExampleConvert() {
	b, err := bundle.FromFS(os.DirFS("testdata/widgets"))
	if err != nil {
		log.Fatal(err)
	}
	result, err := bundle.Convert(b, bundle.Options{
		Namespace:     "operators",
		ReplaceImages: map[string]string{"example.com/widgets": "localhost:5001/widgets:dev"},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, object := range result.Objects {
		if object.GroupVersionKind().Group != "rbac.authorization.k8s.io" {
			fmt.Println(object.GetKind(), object.GetName())
		}
	}
	fmt.Println(result.Warnings)
	// Output:
	// Namespace operators
	// CustomResourceDefinition widgets.example.com
	// ServiceAccount widgets
	// Secret widgets-service-cert
	// Service widgets-service
	// Deployment widgets
	// ValidatingWebhookConfiguration vwidget.example.com
	// [the output holds a private key, in the Secret widgets-service-cert; do not commit or publish it]
}

func ExampleBundle_Validate() {
	b, err := bundle.FromFS(os.DirFS("testdata/widgets"))
	if err != nil {
		log.Fatal(err)
	}
	b.CSV.Spec.WebhookDefinitions[0].DeploymentName = "gadgets"
	for _, problem := range b.Validate() {
		fmt.Println(problem.Severity, problem)
	}
	// Output:
	// error manifests/csv.yaml:45: spec.webhookdefinitions[0].deploymentName: the CSV has no Deployment "gadgets"; it has ["widgets"]
}

func ExampleBundle_Image() {
	b, err := bundle.FromFS(os.DirFS("testdata/widgets"))
	if err != nil {
		log.Fatal(err)
	}
	// go-containerregistry's remote.Write pushes the image to any registry.
	image, err := b.Image()
	if err != nil {
		log.Fatal(err)
	}
	config, err := image.ConfigFile()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(config.Config.Labels["operators.operatorframework.io.bundle.channels.v1"])
	// Output: stable,fast
}
