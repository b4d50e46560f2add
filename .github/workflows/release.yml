# Builds the release archives of a tag such as v0.2.0, and publishes them with their sums.
name: release
on:
  push:
    tags: ['v*']
permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # A binary needs a C library as new as its builder's, so Linux builds in an older Debian.
        include:
          - { runner: ubuntu-24.04, container: 'rust:1.95-bookworm' }
          - { runner: ubuntu-24.04-arm, container: 'rust:1.95-bookworm' }
          - { runner: macos-15, container: '' }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    env:
      RUSTUP_TOOLCHAIN: '1.95'
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - run: scripts/release dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/*.tar.gz
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: scripts/ci/publish dist
        env:
          GITHUB_TOKEN: ${{ github.token }}
