---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kreg.dev/bundle-package: widgets
  name: apps
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
  name: op
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
  name: widgets.example.com
spec:
  group: example.com
  names:
    kind: Widget
    plural: widgets
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        type: object
    served: true
    storage: true
---
apiVersion: v1
imagePullSecrets:
- name: pull
kind: ServiceAccount
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
  name: widgets
  namespace: op
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
  name: widgets.example.com-v1-admin
rules:
- apiGroups:
  - example.com
  resources:
  - widgets
  verbs:
  - "*"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: widgets.example.com-v1-crdview
rules:
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - widgets.example.com
  resources:
  - customresourcedefinitions
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: widgets.example.com-v1-edit
rules:
- apiGroups:
  - example.com
  resources:
  - widgets
  verbs:
  - create
  - update
  - patch
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: widgets.example.com-v1-view
rules:
- apiGroups:
  - example.com
  resources:
  - widgets
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
  name: widgets.v1.0.0-wid-13uiawh2i6pho4914s0pzfbixl1cqafs7l5u5o8pdkde
rules:
- apiGroups:
  - example.com
  resources:
  - widgets
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
  name: widgets-service-system:auth-delegator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
- kind: ServiceAccount
  name: widgets
  namespace: op
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
  name: widgets.v1.0.0-wid-13uiawh2i6pho4914s0pzfbixl1cqafs7l5u5o8pdkde
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: widgets.v1.0.0-wid-13uiawh2i6pho4914s0pzfbixl1cqafs7l5u5o8pdkde
subjects:
- kind: ServiceAccount
  name: widgets
  namespace: op
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
  name: widgets.v1.0.0-wid-2yynz7w5b4jq8zhj38oqnf2kxqraenhhnta56a1h8pia
  namespace: apps
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - "*"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
  name: widgets-service-cert
  namespace: op
rules:
- apiGroups:
  - ""
  resourceNames:
  - widgets-service-cert
  resources:
  - secrets
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
  name: widgets.v1.0.0-wid-2yynz7w5b4jq8zhj38oqnf2kxqraenhhnta56a1h8pia
  namespace: op
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - "*"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
  name: widgets.v1.0.0-wid-2yynz7w5b4jq8zhj38oqnf2kxqraenhhnta56a1h8pia
  namespace: apps
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: widgets.v1.0.0-wid-2yynz7w5b4jq8zhj38oqnf2kxqraenhhnta56a1h8pia
subjects:
- kind: ServiceAccount
  name: widgets
  namespace: op
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
  name: widgets-service-auth-reader
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
- kind: ServiceAccount
  name: widgets
  namespace: op
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
  name: widgets-service-cert
  namespace: op
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: widgets-service-cert
subjects:
- kind: ServiceAccount
  name: widgets
  namespace: op
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
  name: widgets.v1.0.0-wid-2yynz7w5b4jq8zhj38oqnf2kxqraenhhnta56a1h8pia
  namespace: op
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: widgets.v1.0.0-wid-2yynz7w5b4jq8zhj38oqnf2kxqraenhhnta56a1h8pia
subjects:
- kind: ServiceAccount
  name: widgets
  namespace: op
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: widgets-service-cert
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
  name: widgets-service
  namespace: op
spec:
  ports:
  - name: "443"
    port: 443
    targetPort: 9443
  selector:
    app: widgets
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
  name: widgets
  namespace: op
spec:
  revisionHistoryLimit: 1
  selector:
    matchLabels:
      app: widgets
  strategy: {}
  template:
    metadata:
      annotations:
        containerImage: example.com/widgets:1.0.0
        olm.operatorNamespace: op
        olm.targetNamespaces: apps
      labels:
        app: widgets
    spec:
      containers:
      - env:
        - name: OPERATOR_CONDITION_NAME
          value: widgets.v1.0.0
        image: example.com/widgets:1.0.0
        name: manager
        resources: {}
        volumeMounts:
        - mountPath: /tmp/k8s-webhook-server/serving-certs
          name: webhook-cert
        - mountPath: /apiserver.local.config/certificates
          name: apiservice-cert
      serviceAccountName: widgets
      volumes:
      - name: webhook-cert
        secret:
          items:
          - key: tls.crt
            path: tls.crt
          - key: tls.key
            path: tls.key
          secretName: widgets-service-cert
      - name: apiservice-cert
        secret:
          items:
          - key: tls.crt
            path: apiserver.crt
          - key: tls.key
            path: apiserver.key
          secretName: widgets-service-cert
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    service.beta.openshift.io/inject-cabundle: "true"
  labels:
    kreg.dev/bundle-namespace: op
    kreg.dev/bundle-package: widgets
  name: vwidget.example.com
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: widgets-service
      namespace: op
      path: /validate
      port: 443
  name: vwidget.example.com
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: In
      values:
      - apps
  rules:
  - apiGroups:
    - example.com
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - widgets
  sideEffects: None
