name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-latest, windows-latest]
        python: ["3.11", "3.12", "3.13"]
        include:
          - { os: macos-15-intel, python: "3.13" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --no-install-recommends -y dovecot-imapd
      - if: runner.os == 'Linux'
        name: Install ntfy, of which Ubuntu has no package
        run: >-
          "$CONDA/bin/conda" create --quiet --yes --prefix "$PWD/.cache/ntfy"
          --override-channels -c conda-forge ntfy=2
      - run: python -m pip install --require-hashes -r requirements/dev.lock
      - run: python -m pip install --no-deps .
      - run: python -m pytest -n auto
      - run: mailward demo

  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - uses: actions/setup-node@48b55a011bda9f5d6aeb4c2d9c7362e8dae4041e # v6.4.0
        with:
          node-version: "24"
          package-manager-cache: false
      - run: scripts/lint
      - run: scripts/check-emulate
      - run: scripts/check-protocol
      # Ubuntu keeps unprivileged users from making the namespace that the clients run in.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/check-clients
      - run: scripts/check-package
      - run: scripts/check-wheels
