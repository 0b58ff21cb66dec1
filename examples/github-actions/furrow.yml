# Previews each pull request in a comment, and deploys on merge. Copy it to .github/workflows/.
# docs/ci.md has the two roles and the repository variables that it needs.
name: furrow

on:
  pull_request:
    paths: ["infra/**"]
  push:
    branches: [main]
    paths: ["infra/**"]

permissions: {}

# A newer preview replaces an older one. A deploy is never cut short.
concurrency:
  group: furrow-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  FURROW_STACK: furrow
  SOURCE: infra
  WORKSPACE: prod

jobs:
  furrow:
    # GitHub gives a fork's pull request no OIDC token.
    if: github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    defaults:
      run:
        shell: bash
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install furrow
        working-directory: ${{ runner.temp }}
        env:
          URL: ${{ vars.FURROW_URL }}
          SHA256: ${{ vars.FURROW_SHA256 }}
        run: |
          curl --fail --silent --show-error --location --output furrow.tar.gz "$URL"
          echo "$SHA256  furrow.tar.gz" | sha256sum --check
          mkdir bin && tar --extract --file furrow.tar.gz --directory bin furrow
          echo "$PWD/bin" >> "$GITHUB_PATH"

      # The deploy role's trust policy, not this line, is what keeps a pull request from assuming it.
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          aws-region: ${{ vars.AWS_REGION }}
          role-to-assume: ${{ github.event_name == 'push' && vars.FURROW_DEPLOY_ROLE || vars.FURROW_PREVIEW_ROLE }}
          role-session-name: github-${{ github.run_id }}

      - name: Preview
        if: github.event_name == 'pull_request'
        run: furrow plan "$SOURCE" -w "$WORKSPACE" --preview --json > "$RUNNER_TEMP/run.json"

      - name: Deploy
        if: github.event_name == 'push'
        run: furrow apply "$SOURCE" -w "$WORKSPACE" --auto-approve --json > "$RUNNER_TEMP/run.json"

      # A failed run is worth reading too. What the plan says travels only in files.
      - name: Summarise
        id: summary
        if: ${{ !cancelled() }}
        working-directory: ${{ runner.temp }}
        run: |
          run=$(jq --exit-status --raw-output .id run.json) || exit 0
          furrow run show "$run" --format markdown | tee summary.md >> "$GITHUB_STEP_SUMMARY"
          echo "written=true" >> "$GITHUB_OUTPUT"

      - name: Comment
        if: ${{ !cancelled() && github.event_name == 'pull_request' && steps.summary.outputs.written }}
        working-directory: ${{ runner.temp }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          issues="repos/$GITHUB_REPOSITORY/issues"
          earlier=$(gh api --paginate "$issues/$NUMBER/comments" | jq --slurp --arg marker "$(head -n 1 summary.md)" \
            '[.[][] | select(.user.login == "github-actions[bot]" and (.body | startswith($marker)))] | last.id // empty')
          if [ -n "$earlier" ]; then
            gh api --silent --method PATCH "$issues/comments/$earlier" --field body=@summary.md
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field body=@summary.md
          fi
