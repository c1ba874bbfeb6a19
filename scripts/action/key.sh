#!/usr/bin/env bash
# Names the cache entry of kreg.lock. With no lock there is nothing to cache.
set -euo pipefail

lock=$INPUT_PROJECT/kreg.lock
[[ -f $lock ]] || exit 0
sum=$("$GITHUB_ACTION_PATH/scripts/action/sha256.sh" <"$lock")
{
  # An export holds one platform's images.
  echo "key=kreg-1-$RUNNER_ARCH-$sum"
  echo "archive=$RUNNER_TEMP/kreg-images.tar"
} >>"$GITHUB_OUTPUT"
