name: Change

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache-dependency-path: adapters/*/go.sum
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: bash .ci/run
      - uses: actions/upload-artifact@v6
        if: failure()
        with:
          name: findings
          path: fuzz/artifacts
