# Each night, measures a Python library against a fixed release and adds the ratio to a history.
# A ratio outlasts a change of runner. It expects what pull-request.yml does, and the repository
# variable REFERENCE, a tag.
name: Nightly speed

on:
  schedule:
    - cron: "0 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly-speed

jobs:
  trend:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with: {path: head, persist-credentials: false}
      - uses: actions/checkout@v4
        with: {path: base, persist-credentials: false, ref: "${{ vars.REFERENCE }}"}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - name: Install cellbench, and each side in an environment of its own
        env:
          CELLBENCH_GIT_URL: ${{ vars.CELLBENCH_GIT_URL }}
        run: |
          git clone --depth 1 "$CELLBENCH_GIT_URL" cellbench
          pip install -c cellbench/constraints.txt -e ./cellbench
          for side in base head; do
            python -m venv "venv-$side"
            "venv-$side/bin/pip" install "./$side"
          done
      # GitHub drops a cache that is unused for a week. Each night's artifact has a copy.
      - uses: actions/cache@v4
        with:
          path: history.parquet
          key: speed-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: speed-history-
      - name: Measure
        working-directory: head
        run: >-
          snakemake -s ../cellbench/Snakefile --cores 1 --configfile bench/cellbench.yaml
          --config results=../results 'families=[]' 'custom={seeds: [1, 2, 3, 4, 5, 6, 7, 8]}'
          'implementations={base: {backend: python, python: ../venv-base/bin/python},
          head: {backend: python, python: ../venv-head/bin/python}}'
          'compare=[{family: custom, baseline: base, candidate: head}]'
      - name: Add it to the history, and list the shifts
        shell: bash
        run: |
          cellbench history history.parquet --add results --label "${GITHUB_SHA::12}" --plots trends |
            sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: nightly-speed
          path: |
            results
            trends
            history.parquet
