# Plans and comments on a merge request, and applies the reviewed plan after the merge.
# docs/guides/ci.md says how to use it.

# By default, a newer merge cancels a pipeline whose apply job has not started, and its plan would be skipped.
workflow:
  auto_cancel: { on_new_commit: interruptible }

.kubemeld:
  image: rust:1.95
  cache:
    key: $CI_JOB_NAME
    paths: [.kubemeld]
    when: always
  before_script:
    - |
      if ! { command -v age && command -v jq; } >/dev/null; then
        apt-get update -qq && apt-get install -qq --yes age jq
      fi
    - |
      tools=$(mktemp -d)
      git init --quiet "$tools"
      git -C "$tools" fetch --quiet --depth 1 -- "${KUBEMELD_SOURCE:?}" "${KUBEMELD_COMMIT:?}"
      git -C "$tools" checkout --quiet FETCH_HEAD
    - |
      "$tools/scripts/ci/install" .kubemeld
      export PATH="$PWD/.kubemeld/bin:$PATH"
      export KUBECONFIG="${KUBE_CONFIG:-${KUBECONFIG:-}}"

kubemeld-plan:
  extends: .kubemeld
  stage: test
  rules:
    - if: $CI_MERGE_REQUEST_TARGET_BRANCH_NAME == $CI_DEFAULT_BRANCH
  environment: { name: plan, action: prepare }
  variables:
    # --retire and the order of commits need the history.
    GIT_DEPTH: 0
  script:
    - '"$tools/scripts/ci/plan" plan.age'
  artifacts:
    paths: [plan.age]
    expire_in: 30 days

kubemeld-apply:
  extends: .kubemeld
  stage: deploy
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  environment: production
  interruptible: false
  script:
    - KUBEMELD_UPDATE_FLAGS=${KUBEMELD_UPDATE_FLAGS---wait --rollback} "$tools/scripts/ci/apply"
