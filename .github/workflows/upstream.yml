# The path that the lab cannot reach: the upstream downloads, the default version and Calico.
name: Upstream

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  defaults:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - run: make
      # So that the default containerd is downloaded too, and no Docker depends on the one that it replaces.
      - name: Remove Docker
        run: |
          sudo systemctl disable --now docker.socket docker containerd
          sudo apt-get purge --yes docker-ce containerd.io
          sudo iptables --policy FORWARD ACCEPT
      - run: ./k8s-cluster setup-master --single-node --timings
      - run: ./k8s-cluster verify
      - if: failure()
        run: ./k8s-cluster diagnose --output diagnosis.tar.gz
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: diagnosis
          path: diagnosis.tar.gz
