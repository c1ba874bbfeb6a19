# Copy to .github/workflows/e2e.yml.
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
      - uses: kreg-dev/kreg@main
        with:
          cluster: e2e
          offline: true
      - run: make test-e2e
      - uses: kreg-dev/kreg@main
        if: always()
        with:
          command: report
          check: true
