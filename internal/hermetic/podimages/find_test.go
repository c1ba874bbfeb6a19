package podimages

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

const manifests = `
apiVersion: batch/v1
kind: CronJob
metadata: {name: a}
spec:
  jobTemplate:
    spec:
      template:
        spec:
          initContainers: [{image: busybox}]
          volumes: [{name: data, image: {reference: "quay.io/t/volume:1"}}]
          containers:
          - image: quay.io/t/olm:1
            command: [sh, -c, "run 'host.test:5000/t/shell:1' ./bin/x:y"]
            args:
            - --opmImage=quay.io/t/opm:1
            - --util-image
            - quay.io/t/olm:1
            - --url=https://example.test/path:1
            - --package=github.com/t/module
            - --listen=0.0.0.0:8080/metrics
            - --taint=node-role.kubernetes.io/master:NoSchedule
            - --selector=app.kubernetes.io/name:web
            env:
            - {name: RELATED_IMAGE_DB, value: "ghcr.io/t/db@sha256:HEX"}
            - {name: NOT_FULL, value: "redis:7"}
---
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: b}
spec:
  relatedImages: [{name: x, image: "quay.io/t/related:1"}]
  install: {spec: {deployments: [{spec: {template: {spec: {containers: [{image: "manager:dev"}]}}}}]}}
---
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata: {name: c}
spec: {image: "quay.io/t/catalog:1"}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: d}
spec: {default: {containers: [{image: "quay.io/t/schema:1"}]}}
`

func TestFind(t *testing.T) {
	hex := strings.Repeat("a", 64)
	objects, err := kubeyaml.Parse([]byte(strings.ReplaceAll(manifests, "HEX", hex)), "all.yaml")
	if err != nil {
		t.Fatal(err)
	}
	guessed := map[string]bool{}
	for _, found := range Find(objects) {
		guessed[found.Name] = found.Guessed
	}
	want := map[string]bool{
		"busybox": false, "quay.io/t/olm:1": false, "quay.io/t/volume:1": false, "quay.io/t/related:1": false, "manager:dev": false,
		"quay.io/t/opm:1": true, "host.test:5000/t/shell:1": true, "ghcr.io/t/db@sha256:" + hex: true, "quay.io/t/catalog:1": true,
	}
	if diff := cmp.Diff(want, guessed); diff != "" {
		t.Error(diff)
	}
}
