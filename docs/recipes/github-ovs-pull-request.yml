# Save as .github/workflows/performance.yml in your repository of Open vSwitch. Set the repository's
# variable FABRICBENCH to the URL of a copy of fabricbench, and commit a fabricbench.toml with:
#   ovs = "git:HEAD"
#   build = "./.ci/perf-build.sh"    # your own; it installs into $PREFIX
name: Performance

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      # The pull request, merged into its base, which is the first parent.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2

      - name: Install what the build and the gate need
        env:
          SOURCE: ${{ vars.FABRICBENCH }}
        run: |
          sudo apt-get update
          sudo apt-get install -y autoconf automake libtool libssl-dev
          git clone --depth=1 "$SOURCE" "$RUNNER_TEMP/fabricbench"

      # A change to the docs or tests alone builds the same programs, and passes unmeasured.
      - name: Compare it with its base
        run: >
          sudo "$RUNNER_TEMP/fabricbench/run" gate --against ovs=git:HEAD^1 --skip-if-same
          --results=gate

      - name: Show the summary
        if: always()
        run: |
          cat gate/summary.md >> "$GITHUB_STEP_SUMMARY" ||
            echo "Nothing was measured. The job's log says why." >> "$GITHUB_STEP_SUMMARY"

      - name: Keep the report
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: fabricbench
          path: gate
          if-no-files-found: ignore
