#!/usr/bin/env bash
# Runs the tests under `kreg run`, and writes the report whether or not they pass.
set -euo pipefail

args=(--project="$INPUT_PROJECT" run)
[[ $INPUT_OFFLINE == false ]] || args+=(--offline)
status=0
# These are the options that a step with `shell: bash` gets.
kreg "${args[@]}" -- bash --noprofile --norc -eo pipefail -c "$INPUT_RUN" || status=$?

report_status=0
"$GITHUB_ACTION_PATH/scripts/action/report.sh" || report_status=$?
exit $((status != 0 ? status : report_status))
