version: 1
namespace: widgets

x-released: &released
  helm: releases/widget-operator-${version}.tgz
  image: localhost:${KREG_HOST_PORT:-5001}/widget-operator:v${version}

releases:
  - version: previous-minor
    <<: *released
  - version: latest
    <<: *released
  - name: dev
    helm: ./chart
    image: localhost:${KREG_HOST_PORT:-5001}/widget-operator:v0.3.0
    applyCRDs: true

paths:
  - [previous-minor, latest, dev]

samples: [samples.yaml]

checks:
  - name: the widget is ready
    object: Widget/sample
    condition: Ready
  - name: this version reconciled it
    object: Widget/sample
    field: status.operatorVersion
    equals: ${version}
