name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      # The tests install their programs from conda-forge with it.
      - uses: mamba-org/setup-micromamba@v2
      # .ci/run calls apt-get, which needs root.
      - run: sudo env "PATH=$PATH" .ci/run

  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      - uses: helm/kind-action@v1
        with:
          version: v0.30.0
          cluster_name: chartwright
      # This uses the public images, and not the stand-ins. buildah has been tried only as root.
      - run: >-
          sudo env "PATH=$PATH" npm run test:node -- test/node
          --kubeconfig "$HOME/.kube/config"
          --context kind-chartwright
          --load-images 'kind load image-archive --name chartwright'
