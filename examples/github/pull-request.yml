# Gates a Python library's pull requests on its speed. docs/comparing.md explains the verdict.
# It expects bench/cellbench.yaml, with the library's functions under `custom: {recipes: …}`,
# and the repository variable CELLBENCH_GIT_URL.
name: Speed

on: pull_request

permissions:
  contents: read

concurrency:
  group: speed-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: {path: head, persist-credentials: false, fetch-depth: 2}
      # The head is a merge. Only its first parent differs from it by this pull request alone.
      - name: Check out the base
        run: git -C head worktree add --detach ../base HEAD^1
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
      - name: Measure and judge
        run: |
          cat > pair.yaml << 'END'
          on_stale: retire
          results: ../results
          families: []
          implementations:
            # The variable keeps a Python that a benchmark starts from importing the working folder.
            base: {backend: python, python: ../venv-base/bin/python, env: {PYTHONSAFEPATH: "1"}}
            head: {backend: python, python: ../venv-head/bin/python, env: {PYTHONSAFEPATH: "1"}}
          compare:
            - {family: custom, baseline: base, candidate: head, tolerance: 0.05}
          END
          cd head
          snakemake -s ../cellbench/Snakefile --cores 1 gate --configfile bench/cellbench.yaml ../pair.yaml
      - name: Write the summary
        if: always() && hashFiles('results/verdict.md') != ''
        run: cat results/verdict.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: speed, path: results}
