name: Set up
description: Rust, Java 17, and their caches
inputs:
  rust:
    description: The toolchain. It is pinned, as each new one brings lints, and warnings are errors.
    default: "1.95"
runs:
  using: composite
  steps:
    - run: rustup toolchain install "$TOOLCHAIN" --no-self-update && rustup default "$TOOLCHAIN"
      env:
        TOOLCHAIN: ${{ inputs.rust }}
      shell: bash
    - uses: actions/setup-java@v5
      with:
        distribution: temurin
        # Some later builds read gzip otherwise; see docs/kafka.md.
        java-version: "17.0.15"
        cache: maven
    - uses: Swatinem/rust-cache@v2
      with:
        workspaces: |
          .
          fuzz
