apiVersion: v2
name: widget-operator
description: A chart for the operator that `kreg fake-operator create` makes.
version: 0.3.0
appVersion: v0.3.0
