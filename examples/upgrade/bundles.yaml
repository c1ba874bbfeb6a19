version: 1
namespace: widgets

x-bundle: &bundle localhost:${KREG_HOST_PORT:-5001}/widget-operator-bundle:v${version}

releases:
  - {version: 0.1.0, bundle: *bundle}
  - {version: previous-minor, bundle: *bundle}
  - {version: latest, bundle: *bundle}

paths:
  - [0.1.0, previous-minor, latest]

samples: [samples.yaml]

checks:
  - name: this version reconciled the widget
    object: Widget/sample
    field: status.operatorVersion
    equals: ${version}
  - name: the webhook refuses a large widget
    run: |
      sed 's/size: 3/size: 101/' samples.yaml | kubectl apply --dry-run=server -f - 2>&1 |
        tee /dev/stderr | grep -q 'may be at most 100'
