#!/bin/bash
# Puts each fuzz target that needs no JVM in $OUT, with the committed corpus as its seeds.
set -euo pipefail

cargo fuzz build --release --debug-assertions
for target in $(cargo fuzz list | grep -vx kafka); do
    cp fuzz/target/*/release/"$target" "$OUT/"
    python3 -m zipfile --create "$OUT/${target}_seed_corpus.zip" corpus/*/*.bin
done
