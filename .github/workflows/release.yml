# A tag such as v0.1.0 builds a wheel and an executable for each platform, and attaches them to a release.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-24.04, platform: Linux-X64}
          - {runner: ubuntu-24.04-arm, platform: Linux-ARM64}
          - {runner: macos-15-intel, platform: macOS-X64}
          - {runner: macos-15, platform: macOS-ARM64}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - if: runner.os == 'macOS'
        run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95

      # On Linux it builds in a manylinux container, so that the result runs on an older glibc.
      - name: Build and test the wheel
        run: pip install 'cibuildwheel>=3,<4' && cibuildwheel --output-dir dist

      - name: Take the executable from the wheel
        env:
          PLATFORM: ${{ matrix.platform }}
        run: |
          unzip -j dist/*.whl '*.data/scripts/grapline'
          chmod +x grapline
          tar -czf "dist/grapline-$PLATFORM.tar.gz" grapline LICENSE NOTICE

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          ls "grapline-${GITHUB_REF_NAME#v}"-*.whl  # The tag has to be the package's version.
          sha256sum -- grapline-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes grapline-* SHA256SUMS

  try-the-action:
    needs: release
    strategy:
      matrix:
        runner: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          repository: ${{ github.repository }}
          version: ${{ github.ref_name }}
          file: examples
