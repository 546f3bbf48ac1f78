FROM gcr.io/oss-fuzz-base/base-builder-rust
# The image's own toolchain can be older than the crate's rust-version.
ENV RUSTUP_TOOLCHAIN=stable
RUN rustup toolchain install stable --profile minimal
COPY . $SRC/batchfuzz
WORKDIR $SRC/batchfuzz
COPY .clusterfuzzlite/build.sh $SRC/
