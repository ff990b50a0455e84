# From the repository's root: docker build --file sidecar/Dockerfile --tag NAME .
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# Static, because the sidecar runs it in Argo CD's image, whose C library may be older.
RUN cargo rustc --locked --release --package digestpin --bin digestpin -- -C target-feature=+crt-static

# Alpine brings CA certificates, `cp` for the init container and a shell for `ext:` scripts.
FROM docker.io/library/alpine:3.22
COPY --from=build /source/target/release/digestpin /usr/local/bin/digestpin
USER 999:999
ENTRYPOINT ["digestpin"]
