name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Build the wheel, and try it in a fresh root
        run: sudo env "PATH=$PATH" scripts/test-wheel
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ runner.arch }}
          path: build/dist/
          if-no-files-found: error
