#!/usr/bin/env bash
# Starts the registry and stores the images of kreg.lock: from the restored
# archive, or else from their registries.
set -euo pipefail

kreg() { command kreg --project="$INPUT_PROJECT" "$@"; }

kreg up --online
address=$(kreg status -o json | sed -n 's/^ *"address": "\(.*\)",$/\1/p')
echo "registry=$address" >>"$GITHUB_OUTPUT"
[[ -f $INPUT_PROJECT/kreg.lock ]] || exit 0

if [[ -f $ARCHIVE ]]; then
  kreg import "$ARCHIVE" || echo '::warning::kreg cannot read the cached images, and pulls them again'
fi
kreg pull
if [[ -n $ARCHIVE && $CACHE_HIT != true ]]; then
  if kreg export "$ARCHIVE"; then
    echo exported=true >>"$GITHUB_OUTPUT"
  else
    echo '::warning::kreg cannot export the locked images, so they are not cached'
  fi
fi
