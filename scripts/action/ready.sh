#!/usr/bin/env bash
# Goes offline and creates the cluster, as far as the inputs ask for those.
set -euo pipefail

kreg() { command kreg --project="$INPUT_PROJECT" "$@"; }

# The registry has it all now, and runners have little disk.
[[ -z $ARCHIVE ]] || rm -f "$ARCHIVE"
# The report is about the tests, and not about filling the registry.
kreg report --reset

if [[ $INPUT_OFFLINE == true ]]; then
  kreg up --offline
fi
if [[ -n $INPUT_CLUSTER ]]; then
  kreg cluster create --name="$INPUT_CLUSTER" --wait=5m \
    ${INPUT_KIND_CONFIG:+"--config=$INPUT_KIND_CONFIG"} ${INPUT_NODE_IMAGE:+"--image=$INPUT_NODE_IMAGE"}
fi
