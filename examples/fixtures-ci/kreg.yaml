# yaml-language-server: $schema=../../kreg.schema.json
version: 1
images:
  # Its tag follows go.mod, so updating the module makes a new fixture.
  - name: ghcr.io/example/indexer:${gomod:github.com/operator-framework/operator-registry}
    context: fixtures/indexer
    args:
      OPM_VERSION: ${gomod:github.com/operator-framework/operator-registry}

  # Built with no engine, and again whenever the indexer changes.
  - name: ghcr.io/example/test-data:v1
    base: ghcr.io/example/indexer:${gomod:github.com/operator-framework/operator-registry}
    files:
      /data: fixtures/data

  # The head of another project's branch, served as v0.30.999. It is never published.
  - name: ghcr.io/kcp-dev/kcp
    git:
      url: ${KCP_GIT:-https://github.com/kcp-dev/kcp}
      ref: ${KCP_REF:-release-0.30}
