# Runs the tests and the demo on a real machine of each kind. Off Linux, the tests that need it show as ignored.
name: platforms
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - run: git config --global core.autocrlf false
      - run: git config --global core.symlinks true
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo run --locked -- demo
      - run: cargo test --locked --no-fail-fast
        env:
          HALFCLOSE_WHOLE_CHECKS: 1
          # Only Linux tells how long a server waited for a CPU, so elsewhere the tests must not crowd each other.
          RUST_TEST_THREADS: ${{ runner.os == 'Linux' && 24 || 6 }}
