name: grapline build
description: Installs grapline, then optimizes, verifies and checks the models of a grapline.yaml.

inputs:
  file:
    description: The grapline.yaml, or its folder.
    default: grapline.yaml
  locked:
    description: Whether to fail if grapline.lock would change.
    default: "false"
  comment:
    description: "Whether to put the report on the pull request. It needs `pull-requests: write`."
    default: "false"
  version:
    description: The release to install, such as v0.1.0. By default, the tag that this action is used at.
    default: ""
  repository:
    description: The repository that has the release. By default, this action's.
    default: ""
  token:
    description: For downloading the release, and for the comment.
    default: ${{ github.token }}

outputs:
  reports:
    description: A folder with report.json, report.md, report.html and junit.xml.
    value: ${{ steps.build.outputs.reports }}

runs:
  using: composite
  steps:
    - name: Install grapline
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        REPOSITORY: ${{ inputs.repository || github.action_repository }}
        VERSION: ${{ inputs.version || github.action_ref }}
      run: |
        cd "$(mktemp -d "$RUNNER_TEMP/grapline.XXXXXX")"
        archive="grapline-$RUNNER_OS-$RUNNER_ARCH.tar.gz"
        gh release download "$VERSION" --repo "$REPOSITORY" --pattern "$archive" --pattern SHA256SUMS || {
          echo "::error::There is no release of grapline at that version for $RUNNER_OS. Set the input \`version\` to a tag."
          exit 2
        }
        grep " $archive\$" SHA256SUMS | shasum --algorithm 256 --check
        tar -xzf "$archive"
        pwd >> "$GITHUB_PATH"

    - name: Build the models
      id: build
      shell: bash
      env:
        FILE: ${{ inputs.file }}
        LOCKED: ${{ inputs.locked == 'true' && '--locked' || '' }}
      run: |
        reports="$(mktemp -d "$RUNNER_TEMP/grapline-reports.XXXXXX")"
        echo "reports=$reports" >> "$GITHUB_OUTPUT"
        grapline build ${LOCKED:+"$LOCKED"} --report "$GITHUB_STEP_SUMMARY" --report "$reports/junit.xml" \
          --report "$reports/report.json" --report "$reports/report.md" --report "$reports/report.html" -- "$FILE"

    # The token of a fork's pull request may not write comments.
    - name: Comment on the pull request
      if: >-
        !cancelled() && inputs.comment == 'true' && steps.build.outputs.reports != '' &&
        github.event.pull_request.head.repo.full_name == github.repository
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        GH_REPO: ${{ github.repository }}
        NUMBER: ${{ github.event.number }}
        REPORTS: ${{ steps.build.outputs.reports }}
        MARKER: "<!-- grapline build ${{ inputs.file }} -->"
      run: |
        { printf '%s\n\n' "$MARKER"; cat "$REPORTS/report.md"; } > "$REPORTS/comment.md"
        comments="repos/$GH_REPO/issues/$NUMBER/comments"
        own="$(gh api --paginate "$comments" --jq '.[] | select(.user.type == "Bot" and (.body | startswith(env.MARKER))) | .id' | tail -n 1)"
        if [ -n "$own" ]; then
          gh api --silent --method PATCH "repos/$GH_REPO/issues/comments/$own" --field body=@"$REPORTS/comment.md"
        else
          gh api --silent "$comments" --field body=@"$REPORTS/comment.md"
        fi
