name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # .ci/run expects Debian and root. The tests kill servers, and an init process reaps what they leave.
    # Presto needs a network namespace, which Docker's default filters forbid.
    container:
      image: rust:1.95-bookworm
      options: --init --security-opt seccomp=unconfined --security-opt apparmor=unconfined
    steps:
      - uses: actions/checkout@v5
        with:
          # `cargo install --git` cannot read a shallow clone.
          fetch-depth: 0
          persist-credentials: false
      - name: Add what the image lacks
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends python3-pip python3-venv
          rustup component add clippy rustfmt
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: .ci/run
