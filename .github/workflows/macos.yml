# The sandbox's tests under Seatbelt, and the rest of the suite on macOS.
name: macOS

on:
  workflow_dispatch:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-14, macos-15, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    env:
      CGO_ENABLED: "0"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - name: Show what the machine can enforce
        run: go run ./cmd/belay doctor
      - name: Test the sandbox
        run: go test ./internal/sandbox/... ./e2e/contained/...
      - name: Test the rest
        if: ${{ !cancelled() }}
        # What needs Linux skips here.
        run: CI= go test $(go list ./... | grep -v -e /internal/sandbox -e /e2e/contained)
