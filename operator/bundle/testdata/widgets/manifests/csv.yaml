apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: widgets.v1.0.0
  annotations:
    containerImage: example.com/widgets:1.0.0
spec:
  displayName: Widgets
  version: 1.0.0
  installModes:
  - {type: AllNamespaces, supported: true}
  - {type: OwnNamespace, supported: true}
  - {type: SingleNamespace, supported: true}
  - {type: MultiNamespace, supported: true}
  customresourcedefinitions:
    owned:
    - {name: widgets.example.com, version: v1, kind: Widget}
  install:
    strategy: deployment
    spec:
      permissions:
      - serviceAccountName: widgets
        rules:
        - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: ["*"]}
      clusterPermissions:
      - serviceAccountName: widgets
        rules:
        - {apiGroups: [example.com], resources: [widgets], verbs: [get, list, watch]}
      deployments:
      - name: widgets
        spec:
          selector:
            matchLabels: {app: widgets}
          template:
            metadata:
              labels: {app: widgets}
            spec:
              serviceAccountName: widgets
              containers:
              - name: manager
                image: example.com/widgets:1.0.0
  webhookdefinitions:
  - type: ValidatingAdmissionWebhook
    generateName: vwidget.example.com
    deploymentName: widgets
    targetPort: 9443
    webhookPath: /validate
    admissionReviewVersions: [v1]
    sideEffects: None
    rules:
    - {apiGroups: [example.com], apiVersions: [v1], resources: [widgets], operations: [CREATE]}
