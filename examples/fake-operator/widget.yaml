apiVersion: fake-operator.example.com/v1
kind: Widget
metadata:
  name: sample
spec:
  message: hello
