name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      seeds:
        description: A..B, to repeat an earlier night. Fresh seeds if it is empty
        default: ""

permissions:
  contents: read

concurrency:
  group: nightly

env:
  MVCHECK: ${{ github.workspace }}/bin/mvcheck
  NIGHTLY_OUT: ${{ github.workspace }}/night
  NIGHTLY_SECONDS: 1200

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    outputs:
      seeds: ${{ steps.seeds.outputs.seeds }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Choose the seeds, once for all the parts
        id: seeds
        env:
          CHOSEN: ${{ inputs.seeds }}
        run: echo "seeds=${CHOSEN:-${GITHUB_RUN_NUMBER}000000000..${GITHUB_RUN_NUMBER}999999999}" >>"$GITHUB_OUTPUT"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo build --locked --release --bin mvcheck
      - uses: actions/upload-artifact@v6
        with:
          name: binary
          path: target/release/mvcheck
          retention-days: 7

  search:
    name: ${{ matrix.part }}
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    strategy:
      fail-fast: false
      matrix:
        part:
          - sim sqlite 0/4
          - sim sqlite 1/4
          - sim sqlite 2/4
          - sim sqlite 3/4
          - sim seekdb 0/2
          - sim seekdb 1/2
          - sim turso 0/2
          - sim turso 1/2
          - sim postgres 0/2
          - sim postgres 1/2
          - sim pg_ivm 0/2
          - sim pg_ivm 1/2
          - sim clickhouse 0/2
          - sim clickhouse 1/2
          - check seekdb
          - check turso
          - check pg_ivm
          - check clickhouse
          - check postgres
          - cluster
          - threads seekdb
          - threads postgres
          - mutants
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          name: binary
          path: bin
      - run: chmod +x "$MVCHECK"
      # The runner's image has Python, Node.js and PostgreSQL.
      - run: .ci/nightly ${{ matrix.part }}
        env:
          NIGHTLY_SEEDS: ${{ needs.build.outputs.seeds }}
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: part-${{ strategy.job-index }}
          path: night
          overwrite: true
          retention-days: 7

  fuzz:
    name: fuzz ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    strategy:
      fail-fast: false
      matrix:
        target: [scenario, rewrite, gc, sql, script, dump, profile, known, reply, report, history, clickhouse, address]
    env:
      NIGHTLY_CORPUS: ${{ github.workspace }}/grown
      CORPUS_KEY: corpus-${{ matrix.target }}-${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - uses: actions/cache/restore@v5
        with:
          path: grown
          key: ${{ env.CORPUS_KEY }}
          restore-keys: corpus-${{ matrix.target }}-
      - run: .ci/nightly fuzz ${{ matrix.target }}
      # What a night learnt before a crash is worth keeping too.
      - uses: actions/cache/save@v5
        if: always()
        with:
          path: grown
          key: ${{ env.CORPUS_KEY }}
      - uses: actions/upload-artifact@v6
        if: failure()
        with:
          name: crash-${{ matrix.target }}
          path: night
          overwrite: true

  merge:
    needs: [build, search]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          name: binary
          path: bin
      - run: chmod +x "$MVCHECK"
      - uses: actions/download-artifact@v7
        with:
          pattern: part-*
          path: night
          merge-multiple: true
      - name: Merge, and put the summary on the run's page
        shell: bash
        run: .ci/nightly merge | tee >(sed 's/^/    /' >>"$GITHUB_STEP_SUMMARY")
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: report
          path: night/merged
          overwrite: true
