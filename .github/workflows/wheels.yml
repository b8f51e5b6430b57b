# Builds the sdist and the wheels, and tries each one. It publishes nothing.
name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths:
      - .ci/installs
      - .ci/smoke.py
      - .github/workflows/wheels.yml
      - build_backend.py
      - ext/**
      - meson.*
      - pyproject.toml
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - name: Install MinGW-w64 for the C library that Python uses
        id: msys2
        if: runner.os == 'Windows'
        uses: msys2/setup-msys2@v2
        with:
          msystem: UCRT64
          install: mingw-w64-ucrt-x86_64-gcc
      - name: Put its gcc first on the path
        if: runner.os == 'Windows'
        shell: pwsh
        env:
          MSYS2_FOLDER: ${{ steps.msys2.outputs.msys2-location }}
        run: Add-Content $env:GITHUB_PATH "$env:MSYS2_FOLDER\ucrt64\bin"
      - name: Leave out Homebrew's OpenMP, which would tie the wheels to this version of macOS
        if: runner.os == 'macOS'
        run: brew uninstall --force --ignore-dependencies libomp
      - run: python -m pip install cibuildwheel==4.4.0
      - run: python -m cibuildwheel --output-dir wheelhouse
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl

  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # pip clones this clone
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - run: sudo apt-get update && sudo apt-get install -y ccache
      - run: .ci/installs python3.15
      - run: python -m pip install build && python -m build --sdist
      - uses: actions/upload-artifact@v6
        with:
          name: sdist
          path: dist/*.tar.gz
