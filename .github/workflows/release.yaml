# Publishes the base image to GitHub's registry, and the package to npm.
# It needs no secret: the package's settings on npm must name this repository and this file as its trusted publisher.
name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - name: Check that the tag names the version in package.json
        run: test "$GITHUB_REF_NAME" = "v$(jq --raw-output .version package.json)"

  ci:
    needs: version
    uses: ./.github/workflows/ci.yaml

  image:
    needs: ci
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Build and push the image
        run: >-
          docker buildx build --push
          --platform linux/amd64,linux/arm64,linux/ppc64le,linux/s390x
          --tag "ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}" .

  package:
    needs: image
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
      # Trusted publishing needs npm 11.5.1 or later, which Node 24 has.
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false
      # No dependency's script may run in a job that can publish.
      - run: npm ci --ignore-scripts
      - name: Name this repository in package.json, which npm compares with the provenance
        run: npm pkg set repository.type=git "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
      - run: npm publish
