version: "2"

run:
  build-tags: [e2e, conformance]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    # Imports run down:
    #   cli → workspace → hermetic, fixture, operator, cluster → host, api, upstream, project, kube → image → base
    depguard:
      rules:
        only-main-imports-the-command-line:
          files: ["$all", "!**/main.go", "!**/internal/cli/**"]
          deny:
            - pkg: github.com/kreg-dev/kreg/internal/cli$
              desc: jobs must not depend on the command line
            - pkg: github.com/urfave/cli
              desc: flags are parsed in internal/cli only
        pure-packages:
          files:
            - "**/kindcfg/*.go"
            - "**/containerd/*.go"
            - "**/internal/cluster/criconfig/*.go"
            - "**/operator/bundle/**"
            - "**/operator/catalog/**"
            - "**/operator/crd/**"
          deny:
            - pkg: github.com/docker/docker
              desc: pure packages need no engine
            - pkg: github.com/kreg-dev/kreg/internal/host/engine
              desc: pure packages need no engine
            - pkg: github.com/kreg-dev/kreg/internal/host/launcher
              desc: pure packages need no engine
            - pkg: github.com/kreg-dev/kreg/internal/cluster$
              desc: pure packages need no cluster
            - pkg: github.com/kreg-dev/kreg/internal/kube$
              desc: pure packages need no cluster
            - pkg: github.com/distribution/distribution
              desc: pure packages need no registry
            - pkg: github.com/kreg-dev/kreg/registry
              desc: pure packages need no registry
            - pkg: github.com/kreg-dev/kreg/internal/api/client
              desc: pure packages need no registry
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
