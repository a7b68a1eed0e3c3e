# The check's code and maintainers.json come from the base branch. Only entry folders come from the pull request.
name: Leaderboard check
on:
  pull_request:
    paths: ["leaderboard/*/**"]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Keep the pull request's entries, and the base branch's everything else
        run: |
          git diff --name-only -z --no-renames HEAD^1 HEAD -- 'leaderboard/*/*' | cut -z -d/ -f1-3 | sort -zu > "$RUNNER_TEMP/changed"
          proposed=$(git rev-parse HEAD)
          git checkout --quiet HEAD^1
          git restore --source="$proposed" -- 'leaderboard/*/*'
      - name: Restore the activations that the main branch has worked out
        uses: actions/cache/restore@v4
        with:
          path: |
            ~/.cache/elements-activations
            ~/.cache/huggingface/hub
          key: activations-${{ hashFiles('evaluator/backbones/**', 'evaluator/leaderboard/tracks.py') }}
          restore-keys: activations-
      - run: scripts/setup vlm
      - name: Recompute the changed entries
        env:
          ELEMENTS_CACHE: /home/runner/.cache/elements-activations
        run: |
          changed=()
          while IFS= read -r -d '' entry; do
            if [ -e "$entry" ]; then changed+=("$entry"); fi
          done < "$RUNNER_TEMP/changed"
          if [ ${#changed[@]} -gt 0 ]; then scripts/run leaderboard check --new -- "${changed[@]}"; fi
