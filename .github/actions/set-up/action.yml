name: Set up
description: Stable Rust, Java 17, and their caches
runs:
  using: composite
  steps:
    - run: rustup update stable --no-self-update && rustup default stable
      shell: bash
    - uses: actions/setup-java@v4
      with:
        distribution: temurin
        java-version: "17"
        cache: maven
    - uses: Swatinem/rust-cache@v2
      with:
        workspaces: |
          .
          fuzz
