# Fills the cache that the check of pull requests reads. Only the main branch writes to it, so no entry can taint it.
name: Leaderboard cache
on:
  push:
    branches: [main]
    paths: ["evaluator/backbones/**", "evaluator/leaderboard/tracks.py"]
  schedule:
    - cron: "17 4 * * 1,4"    # GitHub drops a cache that has not been read for a week
  workflow_dispatch:
permissions:
  contents: read
jobs:
  fill:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/elements-activations
            ~/.cache/huggingface/hub
          key: activations-${{ hashFiles('evaluator/backbones/**', 'evaluator/leaderboard/tracks.py') }}
          restore-keys: activations-
      - name: Check one baseline on each track and backbone
        env:
          ELEMENTS_CACHE: /home/runner/.cache/elements-activations
        run: scripts/run leaderboard check leaderboard/*/pcbm-{resnet18,vit_tiny}
