#!/usr/bin/env bash
# Refuses inputs that would otherwise skip a step without a word, and hands the
# port to every later step of the job.
set -euo pipefail

status=0
expect() {
  if [[ ! $2 =~ ^($3)$ ]]; then
    printf 'kreg: the input "%s" is %q; write %s\n' "$1" "$2" "$4" >&2
    status=2
  fi
}
expect command "$INPUT_COMMAND" 'setup|report' 'setup or report'
expect port "$INPUT_PORT" '[0-9]*' 'a number'
expect cache "$INPUT_CACHE" 'true|false' 'true or false'
expect offline "$INPUT_OFFLINE" 'true|false' 'true or false'
expect check "$INPUT_CHECK" 'true|false' 'true or false'
if [[ -n $INPUT_RUN ]]; then
  expect command "$INPUT_COMMAND" 'setup' 'no command beside "run", which sets up and reports by itself'
fi

if [[ $status == 0 && -n $INPUT_PORT ]]; then
  echo "KREG_HOST_PORT=$INPUT_PORT" >>"$GITHUB_ENV"
fi
exit "$status"
