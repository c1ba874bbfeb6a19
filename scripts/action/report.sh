#!/usr/bin/env bash
# Writes what the tests fetched to the log and to the job summary.
set -euo pipefail

args=(report --project="$INPUT_PROJECT")
[[ $INPUT_CHECK == false ]] || args+=(--check)
status=0
report=$(kreg "${args[@]}" 2>&1) || status=$?

# Indented lines are a code block, which no name inside can end.
indented="    ${report//$'\n'/$'\n'    }"
printf '%s\n' "$report"
printf '### Images and downloads that this job fetched\n\n%s\n\n' "$indented" >>"$GITHUB_STEP_SUMMARY"
exit "$status"
