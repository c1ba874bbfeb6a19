# Copy to .github/workflows/e2e.yml.
# It needs a committed kreg.lock: run `kreg run make test-e2e` once, then `kreg lock`.
name: e2e
on: [push, pull_request]
permissions: {contents: read}

jobs:
  e2e:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod}
      # go.sum pins Go modules, so they are not in kreg.lock or its cache. These are kubebuilder's tools.
      - run: go mod download && make controller-gen kustomize
      - uses: kreg-dev/kreg@main
        with:
          run: make test-e2e
          offline: true
          check: true
