# Checks a pull request with no cluster and no secret, so it runs for forks too.
name: check
on: pull_request
jobs:
  check:
    runs-on: ubuntu-24.04
    permissions: { contents: read }
    steps:
      # HEAD is the pull request as merged, and HEAD~1 the branch that it goes into.
      - uses: actions/checkout@v4
        with: { fetch-depth: 0 }
      - uses: OWNER/kubemeld/.github/actions/deploy@COMMIT
        with: { step: install }
      - run: |
          kubemeld validate app.jsonnet --schemas cluster.schemas --no-decrypt -o github
          kubemeld diff app.jsonnet --against HEAD~1 --schemas cluster.schemas --no-decrypt --gc-tag shop \
            --exit-zero -o markdown >>"$GITHUB_STEP_SUMMARY"
