package podimages

import (
	"slices"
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
	got := map[string]Certainty{}
	for _, found := range Find(objects) {
		got[found.Name] = found.Certainty
	}
	want := map[string]Certainty{
		"busybox": Certain, "quay.io/t/olm:1": Certain, "quay.io/t/volume:1": Certain, "quay.io/t/related:1": Certain, "manager:dev": Certain,
		"quay.io/t/opm:1": Guessed, "host.test:5000/t/shell:1": Guessed, "ghcr.io/t/db@sha256:" + hex: Guessed, "quay.io/t/catalog:1": Guessed,
		"quay.io/t/schema:1": Doubtful,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// summary marks a doubtful name with ?, a placeholder with - and a certain one with !.
func summary(found []Found) string {
	marks := map[Certainty]string{Doubtful: "?", Placeholder: "-", Certain: "!"}
	var names []string
	for _, one := range found {
		names = append(names, marks[one.Certainty]+one.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestOperands(t *testing.T) {
	hex := strings.Repeat("a", 64)
	for name, tc := range map[string]struct{ fields, want string }{
		"a value of any key":   {`data: {driver: "quay.io/t/a:1"}`, "quay.io/t/a:1"},
		"embedded YAML":        {`data: {pod: "containers:\n- image: busybox\n# image: quay.io/t/old:1\n- image: $IMG"}`, "?$IMG busybox"},
		"embedded JSON":        {`data: {c: '{"agent":{"image":"t/a:1"}}'}`, "t/a:1"},
		"embedded twice":       {`data: {a: "b: |\n  containers: [{image: busybox}]"}`, "busybox"},
		"embedded template":    {`data: {t: "{{ if .x }}\n  image: t/a:1\n  image: quay.io/t/b:{{ .tag }}\n{{ end }}"}`, "?quay.io/t/b t/a:1"},
		"settings":             {`data: {t: "[x]\nsandbox_image = \"pause:3\"\nlisten = db:5432"}`, "pause:3"},
		"a script like YAML":   {`data: {s: "run quay.io/t/a:1 && echo done: ok"}`, "quay.io/t/a:1"},
		"a transport":          {`args: [copy, "docker://t/a:1"]`, "t/a:1"},
		"a flag and its value": {`args: [--engine-image, "t/a:1", --image=t/b:1, --db, "db:5432"]`, "t/a:1 t/b:1"},
		"variables":            {`env: [{name: FRR_IMAGE, value: "t/a:1"}, {name: IMAGE_PULL_POLICY, value: Always}]`, "t/a:1"},
		"a map of images":      {`images: {db: "postgres:16", pullPolicy: Always}`, "postgres:16"},
		"an annotation":        {`metadata: {annotations: {sidecar.istio.io/proxyImage: "t/a:1"}}`, "t/a:1"},

		"registry, repository, tag":  {`db: {registry: quay.io, repository: t/a, tag: 16}`, "quay.io/t/a:16"},
		"repository, image, version": {`db: {repository: quay.io/t, image: a, version: v1}`, "quay.io/t/a:v1"},
		"a digest as the version":    {`db: {repository: quay.io/t, image: a, version: "sha256:HEX"}`, "quay.io/t/a@sha256:HEX"},
		"tag and digest":             {`image: {repository: nginx, tag: "1", digest: "sha256:HEX"}`, "nginx:1@sha256:HEX"},
		"name and tag":               {`image: {name: t/a, tag: v1}`, "t/a:v1"},
		"prefixes":                   {`spec: {dbImage: t/a, dbImageTag: v1, uiImageRepository: t/b, uiImageTag: v2}`, "t/a:v1 t/b:v2"},
		"split variables":            {`env: [{name: DB_IMAGE, value: t/a}, {name: DB_VERSION, value: v1}]`, "t/a:v1"},
		"a kustomization":            {`images: [{name: controller, newName: quay.io/t/a, newTag: v1}]`, "quay.io/t/a:v1"},
		"a whole name and a version": {`spec: {image: "quay.io/t/a:v1", version: "1"}`, "quay.io/t/a:v1"},

		"no tag":           {`spec: {image: quay.io/t/a, helperImage: busybox}`, "?busybox ?quay.io/t/a"},
		"no registry":      {`spec: {image: pilot, tag: v1, driver: "t/a:v1.2"}`, "?pilot:v1 ?t/a:v1.2"},
		"a variable":       {`steps: [{image: $(params.image)}]`, "?$(params.image)"},
		"an example":       {`metadata: {annotations: {alm-examples: '[{"image": "quay.io/t/a:1"}]'}}`, "?quay.io/t/a:1"},
		"the surest place": {`a: {driver: "t/a:v1.2"}, containers: [{image: "t/a:v1.2"}]`, "!t/a:v1.2"},
		"placeholders":     {`containers: [{image: auto}, {image: "ko://x/cmd"}, {image: REPLACE_IMAGE}, {image: " "}]`, "-REPLACE_IMAGE -auto -ko://x/cmd"},
		"the scaffold":     {`containers: [{image: "controller:latest"}]`, "controller:latest"},

		"an echo":        {`containerImage: t/a, containers: [{image: "t/a:1"}]`, "!t/a:1"},
		"shared parts":   {`global: {repository: quay.io/t, version: v1}`, ""},
		"git and charts": {`a: {repository: github.com/t/a, tag: v1}, b: {repo: stable, name: a, version: 1.2.3}`, ""},
		"settings of images": {`imagePullSecrets: [{name: a}], imageFormat: "2", imageServer: "host:80", mode: image,
			imageRepository: registry.k8s.io`, ""},
		"prose and history": {`description: "see quay.io/t/a:1", status: {image: "quay.io/t/b:1"}`, ""},
		"a registry's login": {`s: {apiVersion: v1, kind: Secret, stringData: {IMAGE_REGISTRY_AUTH: "admin:hunter2",
			imagePullCredentials: "robot:hunter2"}}, args: [--image-creds=admin:hunter2]`, ""},
		"a secret": {`s: {apiVersion: v1, kind: Secret, stringData: {password: "a.b/c:d", image: "t/a:1"}}`, "t/a:1"},
	} {
		t.Run(name, func(t *testing.T) {
			text := "{apiVersion: t/v1, kind: T, " + strings.ReplaceAll(tc.fields, "HEX", hex) + "}"
			objects, err := kubeyaml.Parse([]byte(text), "f")
			if err != nil {
				t.Fatal(err)
			}
			if got := strings.ReplaceAll(summary(Find(objects)), hex, "HEX"); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
