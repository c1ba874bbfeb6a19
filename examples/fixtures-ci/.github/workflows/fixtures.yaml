name: fixtures

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    outputs:
      changed: ${{ steps.build.outputs.changed }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
      - uses: kreg-dev/kreg@main
      - name: Build what changed, and fetch the rest from where it was published
        id: build
        run: |
          kreg build -o json > "$RUNNER_TEMP/build.json"
          echo "changed=$(jq .changed "$RUNNER_TEMP/build.json")" >> "$GITHUB_OUTPUT"
          kreg export "$RUNNER_TEMP/fixtures.tar"
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: fixtures
          path: ${{ runner.temp }}/fixtures.tar
          retention-days: 1

  e2e:
    needs: build
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
      - uses: kreg-dev/kreg@main
        with:
          cluster: e2e
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          name: fixtures
          path: ${{ runner.temp }}
      - name: Test those same bytes, with no network
        run: |
          kreg import "$RUNNER_TEMP/fixtures.tar"
          kreg up --offline
          hack/e2e.sh

  publish:
    needs: [build, e2e]
    if: github.ref_name == github.event.repository.default_branch && needs.build.outputs.changed == 'true'
    runs-on: ubuntu-latest
    concurrency: publish-fixtures
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
      - uses: kreg-dev/kreg@main
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          name: fixtures
          path: ${{ runner.temp }}
      - uses: docker/login-action@74a5d142397b4f367a81961eba4e8cd7edddf772 # v3.4.0
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Publish what was tested
        run: |
          kreg import "$RUNNER_TEMP/fixtures.tar"
          kreg publish --overwrite
