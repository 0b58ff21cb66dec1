# A tag such as v0.1.0 drafts a release with the `furrow` command for each architecture.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # The oldest runners, because a binary needs the glibc that it was built with.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: python -m infra.package command
      - name: Check that the binary runs, and has the tag's version
        run: test "$(target/release/furrow --version)" = "furrow ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: furrow-${{ matrix.runner }}
          path: dist/furrow_*.tar.gz
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum furrow_*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" furrow_*.tar.gz SHA256SUMS --draft --verify-tag --generate-notes
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
