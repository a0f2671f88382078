name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tox:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}, ${{ matrix.toxenv }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
        toxenv: [py]
        include:
          - { os: ubuntu-latest, python: "3.11", toxenv: check }
          - { os: ubuntu-latest, python: "3.11", toxenv: lowest }
          - { os: ubuntu-latest, python: "3.14", toxenv: pyside6 }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: pyvista/setup-headless-display-action@v4
        with:
          qt: true
      - run: python -m pip install "tox>=4.22"
      - run: tox run -e ${{ matrix.toxenv }}
