image:
  repository: localhost:5001/widget-operator
  tag: "" # the chart's appVersion if empty
args: [--finalizer]
