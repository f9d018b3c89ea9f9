# Gates a Python library's pull requests on its speed. docs/against.md explains the command.
name: Speed

on: pull_request

permissions:
  contents: read

concurrency:
  group: speed-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env: # set it here, as a pull request from a fork sees no repository variables
  CELLBENCH_GIT_URL: https://example.com/cellbench.git

jobs:
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false, fetch-depth: 0} # a build may take its version from tags
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - name: Install cellbench
        run: pip install "cellbench[uv] @ git+$CELLBENCH_GIT_URL"
      # The head is a merge. Only its first parent differs from it by this pull request alone.
      - name: Measure and judge
        run: cellbench against HEAD^1 --results results
      - name: Write the summary
        if: always() && hashFiles('results/verdict.md') != ''
        run: cat results/verdict.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: speed, path: results}
