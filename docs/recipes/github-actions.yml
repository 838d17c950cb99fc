# Save as .github/workflows/kernel-gate.yml in a copy of this repository.
name: Kernel gate

on:
  workflow_dispatch:
    inputs:
      old:
        description: Debian package of the kernel in use
        required: true
      new:
        description: Debian package of the kernel to gate
        required: true

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    # Guests need no privilege: their namespaces are in their own kernels.
    container: debian:12
    env:
      OLD: ${{ inputs.old }}
      NEW: ${{ inputs.new }}
    steps:
      - uses: actions/checkout@v4

      - name: Download both kernels
        run: |
          apt-get update
          docs/recipes/download-kernel.sh "$OLD" old
          docs/recipes/download-kernel.sh "$NEW" new

      - name: Compare them
        run: >
          ./run gate --clock=instructions
          --kernel=new --against kernel=old --results=gate

      - name: Show the summary
        if: always()
        run: cat gate/summary.md >> "$GITHUB_STEP_SUMMARY"

      - name: Keep the report
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: fabricbench
          path: gate
