name: accept

on:
  schedule:
    - cron: "17 4 * * 1" # The upstreams change, even when the code does not.
  workflow_dispatch:
    inputs:
      channel:
        description: Flatcar's channel. Empty means what pilotlight init suggests.
      flatcar:
        description: Flatcar's version, or current
      kubernetes:
        description: Kubernetes' version

permissions:
  contents: read

jobs:
  accept:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    env:
      CACHE: /var/cache/pilotlight-lab
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/make-room
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      # Not under sudo, where Go would not find the cache that setup-go keeps.
      - run: make build lab
      - name: Run the acceptance test
        env:
          CHANNEL: ${{ inputs.channel }}
          FLATCAR: ${{ inputs.flatcar }}
          KUBERNETES: ${{ inputs.kubernetes }}
        # An interrupted run still reports, and a job that times out does not.
        run: |
          sudo env "PATH=$PATH" "PILOTLIGHT_CACHE=$CACHE" timeout --foreground 160m bin/lab accept \
            --channel "$CHANNEL" --flatcar "$FLATCAR" --kubernetes "$KUBERNETES"
      - name: Show the report
        if: ${{ !cancelled() }}
        run: |
          sudo mkdir -p "$CACHE/failed"
          sudo chmod -R a+rX "$CACHE/failed"
          cat bin/accept-report.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v5
        if: failure()
        with:
          name: accept-logs
          path: ${{ env.CACHE }}/failed
          if-no-files-found: ignore
