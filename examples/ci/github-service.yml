# kreg as a service container. Copy to .github/workflows/e2e.yml.
name: e2e
on: [push, pull_request]
permissions: {contents: read}

jobs:
  e2e:
    runs-on: ubuntu-latest
    services:
      kreg:
        # Where you pushed the result of `make image`.
        image: registry.example.com/tools/kreg:latest
        ports: ["5001:5001"]
        env:
          KREG_UPSTREAM: docker.io=https://mirror.example.com
    env:
      KIND_CLUSTER: kind
      KREG_REGISTRY: localhost:5001
      SERVICE: registry.example.com/tools/kreg:latest
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
      - name: Take the command line from the service's image
        run: docker cp "$(docker create "$SERVICE")":/kreg /usr/local/bin/kreg
      - run: kreg cluster create --wait 5m
      - run: kreg run make test-e2e
