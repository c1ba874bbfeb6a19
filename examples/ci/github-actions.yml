# Copy to .github/workflows/e2e.yml.
# It needs a committed kreg.lock: run the tests once with kreg, then `kreg lock`.
name: e2e
on: [push, pull_request]
permissions: {contents: read}

jobs:
  e2e:
    runs-on: ubuntu-latest
    env:
      # kubebuilder's Makefile and tests use the cluster of this name.
      KIND_CLUSTER: e2e
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod}
      - uses: kreg-dev/kreg@main
        with:
          cluster: ${{ env.KIND_CLUSTER }}
          offline: true
      - run: make test-e2e
      - uses: kreg-dev/kreg@main
        if: always()
        with:
          command: report
          check: true
