# Save as .github/workflows/nightly.yml in a copy of this repository. It needs a runner of your
# own, with sudo: a history is of one machine, and its runs are kept there.
name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"

permissions:
  contents: read

jobs:
  night:
    runs-on: self-hosted
    timeout-minutes: 45
    env:
      NIGHTS: /var/lib/fabricbench
    steps:
      - uses: actions/checkout@v4
        with:
          clean: false # keeps .venv

      - name: Measure
        run: >
          sudo ./run -k ovs_chain --bridges 1-9 --results="$NIGHTS/$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          --label commit="$GITHUB_SHA"

      - name: Look for steps
        if: ${{ !cancelled() }}
        run: |
          touch accepted.toml
          sudo ./run history "$NIGHTS" --accepted=accepted.toml --output="$RUNNER_TEMP/history.html"

      - name: Keep the page
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: history
          path: ${{ runner.temp }}/history.html
