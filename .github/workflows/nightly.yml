name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  targets:
    runs-on: ubuntu-latest
    outputs:
      names: ${{ steps.list.outputs.names }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - id: list
        run: |
          names=$(cargo xtask campaign --list)
          echo "names=$names" >> "$GITHUB_OUTPUT"

  fuzz:
    needs: targets
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: ${{ fromJSON(needs.targets.outputs.names) }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      # A cache cannot be overwritten, so each night saves a new one and restores the newest.
      - uses: actions/cache/restore@v5
        with:
          path: fuzz/corpus/${{ matrix.target }}
          key: corpus/${{ matrix.target }}/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus/${{ matrix.target }}/
      - run: cargo xtask campaign "$TARGET" --time 30m --summary "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v5
        if: always()
        with:
          path: fuzz/corpus/${{ matrix.target }}
          key: corpus/${{ matrix.target }}/${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v6
        if: failure()
        with:
          name: findings-${{ matrix.target }}-${{ github.run_attempt }}
          path: fuzz/artifacts

  properties:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      PROPTEST_CASES: "20000"
      PROPTEST_RNG_SEED: ${{ github.run_id }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: cargo test --test proptests
      - run: "cargo test --test proptests -- --ignored --skip shared::"

  kafka:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        layer: [decode, partition, consume, produce]
    env:
      LAYER: ${{ matrix.layer }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: cargo xtask kafka "$LAYER" --time 20m --on-broker 1000 --seed "$GITHUB_RUN_ID"
      - uses: actions/upload-artifact@v6
        if: failure()
        with:
          name: differences-${{ matrix.layer }}-${{ github.run_attempt }}
          path: fuzz/artifacts

  planted-bugs:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: cargo xtask bugs --quick

  live-broker:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: cargo xtask live
      - run: cargo xtask brokers

  macos-and-newest-rust:
    runs-on: macos-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
        with:
          rust: stable
      - run: cargo test
      - run: cargo xtask campaign legacy_deep v2_batch
