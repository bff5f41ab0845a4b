# UNTESTED: this image has never been built. Its command, variables, settings and health check were run outside a
# container. docs/deploying.md says how to use it, and what was checked.

FROM rust:1.95-bookworm AS build
# clang and WASI's headers build QuickJS, for run_code. Debian 12's default clang is 14, whose code is slower.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends clang-19 wasi-libc \
    && rm -rf /var/lib/apt/lists/*
RUN rustup target add wasm32-wasip2
WORKDIR /src
COPY . .
RUN CARGO_PROFILE_RELEASE_STRIP=true cargo build --release --locked --package toolcell-cli
# A build that finds no clang succeeds without run_code, so this checks for it.
RUN target/release/toolcell call toolcell run_code '{"code": "return 1"}'

FROM debian:bookworm-slim
# curl is for the health check.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/*
RUN groupadd --gid 10001 toolcell \
    && useradd --uid 10001 --gid 10001 --no-create-home --home-dir /nonexistent --shell /usr/sbin/nologin toolcell \
    && install -d /etc/toolcell /srv/plugins \
    && install -d -o 10001 -g 10001 -m 700 /var/lib/toolcell
COPY --from=build /src/target/release/toolcell /usr/local/bin/toolcell
COPY LICENSE /usr/share/doc/toolcell/LICENSE
COPY <<EOF /etc/toolcell/toolcell.toml
# For a memory limit of 6 GiB. The defaults could take over 24.
[capacity]
memory = "1GiB"
tenant_memory = "512MiB"

[instances]
memory = "512MiB"
session_memory = "512MiB"

[streams]
memory = "512MiB"
tenant_memory = "256MiB"

[compiler]
memory = "1GiB"
EOF

# The cache lies below the volume's top, since it is used only if nobody else can write to its folder.
ENV TOOLCELL_CONFIG=/etc/toolcell/toolcell.toml \
    TOOLCELL_PLUGINS=/srv/plugins \
    TOOLCELL_DATA=/var/lib/toolcell/data \
    TOOLCELL_CACHE=/var/lib/toolcell/cache \
    TOOLCELL_LOG_FORMAT=json
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
VOLUME /var/lib/toolcell
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=2m \
    CMD ["curl", "--fail", "--silent", "--show-error", "--noproxy", "*", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["toolcell"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
