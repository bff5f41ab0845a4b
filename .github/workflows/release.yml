name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  binary:
    strategy:
      matrix:
        include:
          # The oldest runners, so that the binaries need no recent C library.
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      NAME: toolcell-${{ github.ref_name }}-${{ matrix.target }}
      CARGO_PROFILE_RELEASE_STRIP: "true"
      # The wheel's tag promises this.
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target wasm32-wasip2
      - name: Install clang and WASI's headers, for run_code
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends clang wasi-libc
      - name: Install clang and WASI's headers, for run_code
        if: runner.os == 'macOS'
        # Apple's clang has no WebAssembly target.
        run: brew install llvm wasi-libc
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      # With the whole workspace, the packages below share this build of wasmtime.
      - run: cargo build --release --locked --workspace --bin toolcell
      - run: cargo xtask wheel
      - run: cargo xtask npm
      - name: Install each package, and call a plugin through it
        working-directory: ${{ runner.temp }}
        run: |
          python -m venv venv
          venv/bin/pip install "$GITHUB_WORKSPACE"/target/package/*.whl
          npm install --prefix . "$GITHUB_WORKSPACE"/target/package/*.tgz
          for toolcell in venv/bin/toolcell node_modules/.bin/toolcell; do
            HOME=$(mktemp -d)
            "$toolcell" add jq
            test "$("$toolcell" call jq query '{"filter": "add", "input": [1, 2]}')" = '{"results":[3]}'
          done
      - name: Check the version, call a plugin, and run a script
        run: |
          test "$(target/release/toolcell --version)" = "toolcell ${GITHUB_REF_NAME#v}"
          target/release/toolcell add jq
          test "$(target/release/toolcell call jq query '{"filter": "add", "input": [1, 2]}')" = '{"results":[3]}'
          test "$(echo 'return 1 + 2' | target/release/toolcell run -)" = '{"result":3,"logs":[],"calls":[]}'
      - name: Pack
        run: |
          mkdir -p "$NAME/completions"
          cp target/release/toolcell LICENSE README.md "$NAME"
          target/release/toolcell man --out "$NAME/man"
          for shell in bash zsh fish; do
            target/release/toolcell completions "$shell" > "$NAME/completions/toolcell.$shell"
          done
          tar -czf "$NAME.tar.gz" "$NAME"
          mv target/package/*.whl .
          # Unlike a wheel, a tarball's name does not say where it runs.
          mv target/package/*.tgz "toolcell-host-${GITHUB_REF_NAME#v}-${{ matrix.target }}.tgz"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: |
            *.tar.gz
            *.tgz
            *.whl

  crates:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          # Cargo cannot install from a shallow clone.
          fetch-depth: 0
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target wasm32-wasip2
      - run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends clang wasi-libc
      - run: cargo xtask test --install
      - run: cargo xtask package
      - uses: actions/upload-artifact@v4
        with:
          name: crates
          path: target/package/*.crate

  draft:
    needs: [binary, crates]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz *.tgz *.whl *.crate > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
