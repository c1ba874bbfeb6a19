#!/usr/bin/env bash
# Puts kreg on the PATH of the job's later steps.
set -euo pipefail

fail() {
  echo "kreg: $*" >&2
  exit 1
}

download() {
  local os arch file url sum
  case $RUNNER_OS in
    Linux) os=linux ;;
    macOS) os=darwin ;;
    *) fail "the action runs on Linux and macOS, and this runner is $RUNNER_OS" ;;
  esac
  case $RUNNER_ARCH in
    X64) arch=amd64 ;;
    ARM64) arch=arm64 ;;
    *) fail "there is no release for $RUNNER_ARCH; set version to \"source\"" ;;
  esac
  file=kreg_${1#v}_${os}_$arch.tar.gz
  url=${INPUT_DOWNLOAD_URL%/}/v${1#v}
  for name in "$file" checksums.txt; do
    curl --fail --silent --show-error --location --retry 3 --output "$dir/$name" --url "$url/$name" ||
      fail "cannot download $url/$name; check the version, or set it to \"source\""
  done
  sum=$("$GITHUB_ACTION_PATH/scripts/action/sha256.sh" <"$dir/$file")
  grep -qxF "$sum  $file" "$dir/checksums.txt" || fail "$file does not match its checksum; run the job again"
  tar -xzf "$dir/$file" -C "$dir"
  rm "$dir/$file"
}

release='^v?[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$'
version=$INPUT_VERSION
if [[ -z $version ]]; then
  # The runner unpacks an action into a folder named for its ref.
  version=$(basename "$GITHUB_ACTION_PATH")
  [[ $version =~ $release ]] || version=source
fi

if [[ $version == installed ]]; then
  command -v kreg >/dev/null || fail 'version is "installed", and there is no kreg on PATH'
  exec kreg version
fi
dir=$(mktemp -d "$RUNNER_TEMP/kreg.XXXXXX")
if [[ $version == source ]]; then
  command -v go >/dev/null || fail 'building kreg needs Go; add actions/setup-go, or set version to a release'
  CGO_ENABLED=0 GOTOOLCHAIN=auto GOWORK=off GOFLAGS='' go -C "$GITHUB_ACTION_PATH" build -trimpath -o "$dir/" .
elif [[ $version =~ $release ]]; then
  download "$version"
else
  fail "the input \"version\" is $(printf %q "$version"); write a release such as v1.2.3, source or installed"
fi
echo "$dir" >>"$GITHUB_PATH"
"$dir/kreg" version
