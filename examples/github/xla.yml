# XLA benchmarks for pull requests, merges, nights and labels. docs/xla.md explains the set-up.
name: XLA benchmarks

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]
  push:
    branches: [main]
  schedule:
    - cron: "0 2 * * *"

permissions:
  contents: read

concurrency:
  group: xla-${{ github.event_name }}-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

env: # set them here, as a pull request from a fork sees no repository variables
  CELLBENCH_GIT_URL: https://example.com/cellbench.git
  REGISTRY: benchmarks/registry.yml
  BASELINE: benchmarks/baseline

jobs:
  select:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - name: Install cellbench
        run: |
          git clone --depth 1 "$CELLBENCH_GIT_URL" "$RUNNER_TEMP/cellbench"
          pip install -c "$RUNNER_TEMP/cellbench/constraints.txt" -e "$RUNNER_TEMP/cellbench"
      - name: List this event's benchmarks, and the manual ones that a label asks for
        id: matrix
        env:
          WORKFLOW: ${{ github.event_name == 'pull_request' && 'presubmit' || github.event_name == 'push' && 'postsubmit' || 'scheduled' }}
          LABELS: ${{ toJSON(github.event.pull_request.labels.*.name) }}
        run: |
          mapfile -t labels < <(jq -r '.[]? | "--label=" + .' <<< "$LABELS")
          matrix=$(
            {
              cellbench registry "$REGISTRY" --github-matrix --workflow "$WORKFLOW" --baseline "$BASELINE"
              if [ "${#labels[@]}" -gt 0 ]; then
                cellbench registry "$REGISTRY" --github-matrix --workflow manual "${labels[@]}"
              fi
            } | jq -cs '{include: map(.include[] | select(.num_hosts == 1))}'
          )
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"
        shell: bash

  approve:
    # The environment "outside-contributions" must have required reviewers. Every push asks anew.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository
    runs-on: ubuntu-latest
    environment: outside-contributions
    steps:
      - run: echo "A maintainer has approved this run."

  benchmark:
    name: ${{ matrix.config_id }}
    needs: [select, approve]
    if: >-
      !cancelled() && needs.select.result == 'success'
      && (needs.approve.result == 'success' || needs.approve.result == 'skipped')
      && needs.select.outputs.matrix != '{"include":[]}'
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.select.outputs.matrix) }}
    runs-on: [self-hosted, "${{ matrix.hardware_category }}"]
    env:
      CONFIG_ID: ${{ matrix.config_id }}
      DEVICE: ${{ matrix.device }}
      JAX: ${{ matrix.device == 'cuda' && 'jax[cuda13]' || 'jax' }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - name: Install cellbench and jax
        run: |
          cd "$RUNNER_TEMP"
          git clone --depth 1 "$CELLBENCH_GIT_URL" cellbench
          python3 -m venv venv
          venv/bin/pip install -c cellbench/constraints.txt -e cellbench "$JAX"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - name: Measure and judge
        run: >-
          snakemake -s "$RUNNER_TEMP/cellbench/Snakefile" --cores 1 gate
          --config families=hlo on_stale=retire device="$DEVICE"
          "hlo={registry: $REGISTRY, baseline: $BASELINE, recipes: $CONFIG_ID}"
      - name: Write the summary
        if: always() && hashFiles('results/verdict.md') != ''
        run: cat results/verdict.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: ${{ matrix.config_id }}
          path: results
