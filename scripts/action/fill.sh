#!/usr/bin/env bash
# Starts the registry and stores what kreg.lock pins: from the restored
# archive, or else from its origins.
set -euo pipefail

kreg() { command kreg --project="$INPUT_PROJECT" "$@"; }

kreg up --online
address=$(kreg status -o json | sed -n 's/^ *"address": "\(.*\)",$/\1/p')
echo "registry=$address" >>"$GITHUB_OUTPUT"
[[ -f $INPUT_PROJECT/kreg.lock ]] || exit 0

if [[ -f $ARCHIVE ]]; then
  kreg import "$ARCHIVE" || echo '::warning::kreg cannot read its cache, and pulls everything again'
fi
kreg pull
if [[ -n $ARCHIVE && $CACHE_HIT != true ]]; then
  if kreg export "$ARCHIVE"; then
    echo exported=true >>"$GITHUB_OUTPUT"
  else
    echo '::warning::kreg cannot export what is locked, so that is not cached'
  fi
fi
