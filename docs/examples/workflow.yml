# Has belay work on a task and pushes the result as a branch, for a person to review.
name: belay

on:
  workflow_dispatch:
    inputs:
      task:
        description: What belay should do
        required: true

permissions:
  contents: write

jobs:
  belay:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      # BELAY_DEB_URL is wherever you keep the package that scripts/release.sh built.
      - name: Install belay, with the AppArmor profile for the full tier
        env:
          URL: ${{ vars.BELAY_DEB_URL }}
        run: |
          curl --fail --location --output "$RUNNER_TEMP/belay.deb" "$URL"
          sudo apt-get install --yes "$RUNNER_TEMP/belay.deb"
          mkdir -p ~/.config/belay
          printf '[sandbox]\ntier = "full"\n[limits]\nmax_turns = 100\n' >~/.config/belay/settings.toml
          git config --global user.name belay
          git config --global user.email belay@users.noreply.github.com

      - name: Run one turn
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          TASK: ${{ inputs.task }}
        run: belay run --output-format json --worktree "$TASK. Commit your work." | tee "$RUNNER_TEMP/result.json"
        shell: bash

      # The model never holds this token.
      - name: Push the branch
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          branch=$(jq -r '.branch // empty' "$RUNNER_TEMP/result.json")
          if [ -n "$branch" ]; then
            gh auth setup-git
            git push origin "$branch"
          fi
