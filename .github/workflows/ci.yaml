name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 95 # .ci/run stops itself after 80
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/make-room
      - name: Load the kernel modules that the lab's nodes cannot
        run: sudo modprobe --all br_netfilter overlay loop squashfs btrfs
      # .ci/run wants Debian and root. The lab needs the host's loop devices and
      # control groups, and a cache that is not on an overlay.
      - name: Run .ci/run
        run: |
          go=$(sed -n 's/^go //p' go.mod)
          docker run --rm --init --privileged --cgroupns=host --volume /dev:/dev \
            --volume "$PWD:/checkout:ro" --volume "$RUNNER_TEMP/lab:/cache" --env PILOTLIGHT_CACHE=/cache \
            "golang:$go-bookworm" sh -c 'cp -R /checkout /pilotlight && exec /pilotlight/.ci/run'
      - name: Open the lab's logs to the runner
        if: failure()
        run: sudo sh -c "mkdir -p '$RUNNER_TEMP/lab/failed' && chmod -R a+rX '$RUNNER_TEMP/lab/failed'"
      - uses: actions/upload-artifact@v5
        if: failure()
        with:
          name: lab-logs
          path: ${{ runner.temp }}/lab/failed
          if-no-files-found: ignore
