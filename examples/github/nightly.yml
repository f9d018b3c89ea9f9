# Each night, measures a Python library against a fixed release and adds the ratio to a history.
# A ratio outlasts a change of runner.
name: Nightly speed

on:
  schedule:
    - cron: "0 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly-speed

env: # set both
  CELLBENCH_GIT_URL: https://example.com/cellbench.git
  REFERENCE: v1.0

jobs:
  trend:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false, fetch-depth: 0}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - name: Install cellbench
        run: pip install "cellbench[uv] @ git+$CELLBENCH_GIT_URL"
      # GitHub drops a cache that is unused for a week. Each night's artifact has a copy.
      - uses: actions/cache/restore@v4
        with:
          path: history.parquet
          key: speed-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: speed-history-
      - name: Measure, and add the run to the history
        run: cellbench against "$REFERENCE" HEAD --history history.parquet --results results
      # A night that fails for a regression belongs in the history too.
      - uses: actions/cache/save@v4
        if: always() && hashFiles('history.parquet') != ''
        with:
          path: history.parquet
          key: speed-history-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Write the summary
        if: always() && hashFiles('results/verdict.md') != ''
        run: cat results/verdict.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: nightly-speed
          path: |
            results
            history.parquet
