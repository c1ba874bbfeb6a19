# `make release-snapshot` builds all of this into dist/ and publishes nothing.
version: 2
project_name: kreg

builds:
  - &build
    id: linux
    goos: [linux]
    goarch: [amd64, arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    tags: [urfave_cli_no_docs]
    ldflags: ["-s -w -X github.com/kreg-dev/kreg/internal/base/version.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    hooks:
      post: ['cp -p "{{ .Path }}" dist/kreg-linux-{{ .Arch }}']
  - <<: *build
    id: desktop
    goos: [darwin, windows]
    hooks: {}

archives:
  - id: linux
    ids: [linux]
    name_template: &name "kreg_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files:
      - LICENSE
      - README.md
      - &completions {src: internal/cli/completions/*, dst: completions, strip_parent: true}
  - id: desktop
    ids: [desktop]
    name_template: *name
    format_overrides:
      - {goos: windows, formats: [zip]}
    files:
      - LICENSE
      - README.md
      - *completions
      # `kreg up` makes the registry's container from this.
      - {src: "dist/kreg-linux-{{ .Arch }}", strip_parent: true}

checksum:
  name_template: checksums.txt

snapshot:
  version_template: "{{ incpatch .Version }}-snapshot.{{ .ShortCommit }}"

release:
  draft: true
  prerelease: auto
