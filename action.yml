name: kreg
description: Run tests against a local copy of all that kreg.lock pins, which is kept in the Actions cache.
branding: {icon: package, color: blue}

inputs:
  run:
    description: A bash command to run under `kreg run` after the setup. What it fetched goes to the job summary.
    default: ""
  command:
    description: '"setup" before the tests, or "report" after them to write what they fetched to the job summary.'
    default: setup
  version:
    description: >-
      A release such as v1.2.3, "source" to build the action's own commit with the runner's Go, or "installed" for the
      kreg on PATH. The default is the release that `uses:` names, and otherwise "source".
    default: ""
  download-url:
    description: Where releases are, as URL/VERSION/FILE.
    default: https://github.com/kreg-dev/kreg/releases/download
  project:
    description: The folder of kreg.yaml and kreg.lock.
    default: "."
  port:
    description: The registry's port, if not kreg.yaml's or 5001.
    default: ""
  cache:
    description: Keep the images, files, charts and git refs of kreg.lock in the Actions cache.
    default: "true"
  offline:
    description: Once all that is locked is stored, refuse every other image and, under `kreg run`, every other download.
    default: "false"
  cluster:
    description: The name of a kind cluster to create. Empty creates none.
    default: ""
  kind-config:
    description: A kind config file for that cluster.
    default: ""
  node-image:
    description: The node image of that cluster.
    default: ""
  check:
    description: With "report" or with run, fail as `kreg report --check` does.
    default: "false"

outputs:
  registry:
    description: The HOST:PORT to push to.
    value: ${{ steps.fill.outputs.registry }}
  cache-hit:
    description: Whether the cache had what this kreg.lock pins.
    value: ${{ steps.restore.outputs.cache-hit }}

runs:
  using: composite
  steps:
    - name: Check the inputs
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/inputs.sh"'
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_PORT: ${{ inputs.port }}
        INPUT_CACHE: ${{ inputs.cache }}
        INPUT_OFFLINE: ${{ inputs.offline }}
        INPUT_CHECK: ${{ inputs.check }}

    - name: Install kreg
      if: inputs.command == 'setup'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/install.sh"'
      env:
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_DOWNLOAD_URL: ${{ inputs.download-url }}

    - name: Name the cache
      id: key
      if: inputs.command == 'setup' && inputs.cache == 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/key.sh"'
      env:
        INPUT_PROJECT: ${{ inputs.project }}

    # Another lock's entry is no use: what else it holds would be served offline, and exported again.
    - name: Restore the cache
      id: restore
      if: steps.key.outputs.key != ''
      uses: actions/cache/restore@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
      with:
        path: ${{ steps.key.outputs.archive }}
        key: ${{ steps.key.outputs.key }}

    - name: Start the registry and store what is locked
      id: fill
      if: inputs.command == 'setup'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/fill.sh"'
      env:
        INPUT_PROJECT: ${{ inputs.project }}
        ARCHIVE: ${{ steps.key.outputs.archive }}
        CACHE_HIT: ${{ steps.restore.outputs.cache-hit }}

    # Saving now, and not after the job, keeps the cache of a run whose tests fail.
    - name: Save the cache
      if: steps.fill.outputs.exported == 'true'
      uses: actions/cache/save@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
      with:
        path: ${{ steps.key.outputs.archive }}
        key: ${{ steps.key.outputs.key }}

    - name: Get ready for the tests
      if: inputs.command == 'setup'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/ready.sh"'
      env:
        INPUT_PROJECT: ${{ inputs.project }}
        INPUT_OFFLINE: ${{ inputs.offline }}
        INPUT_CLUSTER: ${{ inputs.cluster }}
        INPUT_KIND_CONFIG: ${{ inputs.kind-config }}
        INPUT_NODE_IMAGE: ${{ inputs.node-image }}
        ARCHIVE: ${{ steps.key.outputs.archive }}

    - name: Run the tests
      if: inputs.run != ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/run.sh"'
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_PROJECT: ${{ inputs.project }}
        INPUT_OFFLINE: ${{ inputs.offline }}
        INPUT_CHECK: ${{ inputs.check }}

    - name: Write the report
      if: inputs.command == 'report'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/report.sh"'
      env:
        INPUT_PROJECT: ${{ inputs.project }}
        INPUT_CHECK: ${{ inputs.check }}
