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
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          clean: false # keeps .venv

      - name: Gate the newest kernel and Open vSwitch
        run: sudo docs/recipes/nightly.sh

      - name: Show the summary
        if: always()
        run: |
          cat nightly/gate/summary.md >> "$GITHUB_STEP_SUMMARY" ||
            echo "Nothing was compared. The job's log says why." >> "$GITHUB_STEP_SUMMARY"

      - name: Keep the reports
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: nightly
          path: nightly
