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
    - lll
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    lll:
      line-length: 120
    # Imports run down:
    #   cli → workspace → hermetic, fixture, operator, cluster → host, api, upstream, project, kube → image → base
    depguard:
      rules:
        base:
          list-mode: lax
          files:
            - "**/internal/base/**"
            - "!$test"
          deny:
            - {pkg: github.com/kreg-dev/kreg/internal/, desc: imports run down}
          allow:
            - github.com/kreg-dev/kreg/internal/base/
        image:
          list-mode: lax
          files:
            - "**/internal/image/**"
            - "!$test"
          deny:
            - {pkg: github.com/kreg-dev/kreg/internal/, desc: imports run down}
          allow:
            - github.com/kreg-dev/kreg/internal/image
            - github.com/kreg-dev/kreg/internal/base/
        services:
          list-mode: lax
          files:
            - "**/internal/host/**"
            - "**/internal/api/**"
            - "**/internal/upstream/**"
            - "**/internal/project/**"
            - "**/internal/kube/**"
            - "!$test"
          deny:
            - {pkg: github.com/kreg-dev/kreg/internal/, desc: imports run down}
          allow:
            - github.com/kreg-dev/kreg/internal/host/
            - github.com/kreg-dev/kreg/internal/api
            - github.com/kreg-dev/kreg/internal/upstream
            - github.com/kreg-dev/kreg/internal/project
            - github.com/kreg-dev/kreg/internal/kube
            - github.com/kreg-dev/kreg/internal/image
            - github.com/kreg-dev/kreg/internal/base/
        jobs:
          list-mode: lax
          files:
            - "**/internal/hermetic/**"
            - "**/internal/fixture/**"
            - "**/internal/operator/**"
            - "**/internal/cluster/**"
            - "!$test"
          deny:
            - {pkg: github.com/kreg-dev/kreg/internal/, desc: imports run down}
          allow:
            - github.com/kreg-dev/kreg/internal/hermetic/
            - github.com/kreg-dev/kreg/internal/fixture/
            - github.com/kreg-dev/kreg/internal/operator/
            - github.com/kreg-dev/kreg/internal/cluster
            - github.com/kreg-dev/kreg/internal/host/
            - github.com/kreg-dev/kreg/internal/api
            - github.com/kreg-dev/kreg/internal/upstream
            - github.com/kreg-dev/kreg/internal/project
            - github.com/kreg-dev/kreg/internal/kube
            - github.com/kreg-dev/kreg/internal/image
            - github.com/kreg-dev/kreg/internal/base/
        server:
          list-mode: lax
          files:
            - "**/internal/server/**"
            - "!$test"
          deny:
            - {pkg: github.com/kreg-dev/kreg/internal/, desc: imports run down}
          allow:
            - github.com/kreg-dev/kreg/internal/server
            - github.com/kreg-dev/kreg/internal/api$
            - github.com/kreg-dev/kreg/internal/api/artifact
            - github.com/kreg-dev/kreg/internal/upstream
            - github.com/kreg-dev/kreg/internal/image
            - github.com/kreg-dev/kreg/internal/base/
        only-registry-and-serve-reach-the-server:
          files: ["$all", "!$test", "!**/internal/server/**", "!**/registry/registry.go", "!**/internal/workspace/serve.go"]
          deny:
            - {pkg: github.com/kreg-dev/kreg/internal/server, desc: every other command is the daemon's HTTP client}
        commands-go-through-the-workspace:
          files: ["**/internal/cli/**", "**/kregtest/**", "!$test", "!**/internal/cli/health.go"]
          deny:
            - {pkg: github.com/kreg-dev/kreg/internal/api/client, desc: call a method of the workspace}
            - {pkg: github.com/kreg-dev/kreg/internal/api/resolver, desc: call a method of the workspace}
            - {pkg: github.com/kreg-dev/kreg/internal/host/engine, desc: call a method of the workspace}
            - {pkg: github.com/kreg-dev/kreg/internal/upstream, desc: call a method of the workspace}
        only-tests-import-test-helpers:
          files: ["$all", "!$test", "!**/internal/testing/**", "!**/e2e/**", "!**/bench/**"]
          deny:
            - {pkg: github.com/kreg-dev/kreg/internal/testing, desc: it is for tests}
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
    rules:
      # Tests hold documents and messages that read best whole.
      - path: _test\.go$
        linters: [lll]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
