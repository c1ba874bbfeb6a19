#!/bin/sh
# Your tests go here. This one checks that a pod can start from each fixture.
set -eu

kubectl create namespace fixtures
trap 'kubectl delete namespace fixtures --wait=false' EXIT
kubectl --namespace fixtures wait --for=create serviceaccount/default

# The images were imported with the hash of their inputs, so this builds nothing.
images=$(kreg build)
n=0
for image in $images; do
  n=$((n + 1))
  kubectl --namespace fixtures run "fixture-$n" --image "${image%@*}" --restart Never
done
kubectl --namespace fixtures wait pods --all --timeout 3m \
  --for 'jsonpath={.status.containerStatuses[0].state.terminated.containerID}'
