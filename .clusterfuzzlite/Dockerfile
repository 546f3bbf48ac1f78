FROM gcr.io/oss-fuzz-base/base-builder-rust
# The image's own toolchain can be older than the crate's rust-version.
ENV RUSTUP_TOOLCHAIN=1.95
RUN rustup toolchain install 1.95 --profile minimal
COPY . $SRC/batchfuzz
WORKDIR $SRC/batchfuzz
COPY .clusterfuzzlite/build.sh $SRC/
