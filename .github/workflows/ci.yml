name: CI

on:
  push:
    branches: [main]
  pull_request:

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # .ci/run installs Debian's packages. The tests of a compile farm make namespaces.
    container:
      image: debian:12
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
