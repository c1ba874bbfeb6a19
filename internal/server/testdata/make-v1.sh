#!/bin/sh
# Writes the data directory v1/ with the kreg of commit 0010f92, the last that served
# one project at a time. A second kreg stands in for the upstreams.
#
#   ./make-v1.sh PATH-TO-THAT-KREG
#
# Do not run it with a later kreg: the point of v1/ is that an old one wrote it.
set -eu
kreg=$1
data=$(cd "$(dirname "$0")" && pwd)/v1
old=http://127.0.0.1:15731
upstream=http://127.0.0.1:15732
scratch=$(mktemp -d)
rm -rf "$data"
cd "$scratch"

"$kreg" serve --addr "${upstream#http://}" --data-dir "$scratch/upstream" &
upstream_pid=$!
"$kreg" serve --addr "${old#http://}" --data-dir "$data" &
old_pid=$!
trap 'kill $upstream_pid $old_pid; wait; rm -rf "$scratch" "$data/kreg/owner"' EXIT

call() { curl --silent --show-error --fail --noproxy '*' --retry 10 --retry-connrefused --output /dev/null "$@"; }
digest() { printf 'sha256:%s' "$(printf %s "$1" | sha256sum | cut -d' ' -f1)"; }

# An image is one blob that holds a word.
manifest() {
	printf '{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json",'
	printf '"config":{"mediaType":"text/plain","digest":"%s","size":%d},"layers":[]}' "$(digest "$1")" "${#1}"
}

# push REPOSITORY-URL WORD
push() {
	call --data-binary "$2" "$1/blobs/uploads/?digest=$(digest "$2")"
	call --request PUT --data-binary "$(manifest "$2")" "$1/manifests/1"
}

# pull HOST REPOSITORY WORD
pull() {
	call --header 'Kreg-Cluster: e2e' "$old/v2/$2/manifests/1?ns=$1"
	call --header 'Kreg-Cluster: e2e' "$old/v2/$2/blobs/$(digest "$3")?ns=$1"
}

push "$upstream/v2/cached" cached
push "$upstream/v2/pinned" pinned
call --request PUT "$old/kreg/v1/settings" --data '{
	"upstreams": {
		"quay.io": {"url": "'$upstream'", "credentials": {"username": "ci", "password": "hunter2"}},
		"ghcr.io": {"url": "'$upstream'"}
	},
	"overrides": {"ghcr.io": "'$upstream'"},
	"direct": ["direct.example"],
	"allowedHosts": ["kreg.example"]
}'
pins='[{"name": "quay.io/pinned:1", "digest": "'$(digest "$(manifest pinned)")'"}]'
call --request PUT "$old/kreg/v1/pins" --data '{"project": "/src/earlier", "images": '"$pins"'}'
call --request PUT "$old/kreg/v1/pins" --data '{"project": "/src/served", "images": '"$pins"'}'
push "$old/v2/app" pushed
push "$old/v2/quay.io/standin" stand-in
pull quay.io cached cached
pull quay.io pinned pinned
