# Fails a pull request whose build keeps views worse than the last release does. Copy it to .github/workflows.
# It is written for Turso: for another engine, change the step that builds, and the two engines' names.
name: Views

on: pull_request

permissions:
  contents: read

env:
  LAST_RELEASE: 0.8.3

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install mvcheck, from the repository that the variable MVCHECK_GIT names
        env:
          MVCHECK_GIT: ${{ vars.MVCHECK_GIT }}
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "$MVCHECK_GIT" mvcheck
      - name: Build the engine
        run: python3 -m pip install --target build ./bindings/python
      - name: Compare it with the last release
        run: |
          mvcheck install "turso@$LAST_RELEASE"
          mvcheck sim --engine turso@./build --baseline "turso@$LAST_RELEASE" \
            --seeds "${GITHUB_RUN_NUMBER}000000.." --duration 10m --out gate
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: mvcheck
          path: gate
