name: Make room
description: Remove toolchains that Pilotlight does not use, since a runner promises only 14 GB of disk.
runs:
  using: composite
  steps:
    - if: runner.environment == 'github-hosted'
      shell: bash
      run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /usr/share/swift
