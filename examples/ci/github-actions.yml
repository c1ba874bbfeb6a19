# For a kubebuilder project: copy this over .github/workflows/test-e2e.yml.
# It needs a committed kreg.lock: run `kreg run make test-e2e` once, then `kreg lock`.
# Replace each @main with the commit of kreg that you use.
name: e2e
on:
  push:
  pull_request:
  schedule: [{cron: "17 5 * * 1"}]
permissions: {contents: read}

env:
  # kind chooses the node image, so this must be the version that kreg.lock was recorded with.
  KIND_VERSION: v0.33.0

jobs:
  e2e:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with: {persist-credentials: false}
      - uses: actions/setup-go@44694675825211faa026b3c33043df3e48a5fa00 # v6.0.0
        with: {go-version-file: go.mod}
      # Go modules are not in kreg.lock, so they come before the offline run.
      - run: go install "sigs.k8s.io/kind@$KIND_VERSION" && go mod download && make controller-gen kustomize
      # This keeps all that kreg.lock pins in the Actions cache, under the lock's hash.
      - uses: kreg-dev/kreg@main
        with:
          run: make test-e2e
          offline: true
          check: true

  # Each week: can every pin still be fetched, and do the tests pass with the newest ones?
  # The pull request needs "Allow GitHub Actions to create and approve pull requests".
  update:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    permissions: {contents: write, pull-requests: write}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with: {persist-credentials: false}
      - uses: actions/setup-go@44694675825211faa026b3c33043df3e48a5fa00 # v6.0.0
        with: {go-version-file: go.mod}
      - run: go install "sigs.k8s.io/kind@$KIND_VERSION"
      - uses: kreg-dev/kreg@main
      - run: kreg lock --verify
      # A pin that is gone fails the job, and is also the best reason to update.
      - name: Move the pins, and test them
        id: update
        if: ${{ !cancelled() }}
        run: |
          kreg lock --update
          kreg run make test-e2e
          kreg lock
      - name: Open a pull request
        if: ${{ !cancelled() && steps.update.outcome == 'success' }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git diff --quiet kreg.lock && exit
          git switch --create "kreg-lock-$GITHUB_RUN_ID"
          git -c user.name=github-actions -c user.email=github-actions@users.noreply.github.com \
            commit --message 'Update kreg.lock' kreg.lock
          gh auth setup-git
          git push --set-upstream origin HEAD
          gh pr create --fill
