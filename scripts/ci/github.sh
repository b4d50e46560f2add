# shellcheck shell=bash disable=SC2034  # common.sh reads the variables.
# The requests to GitHub. common.sh says what each function is for.

api_url=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY
token=${GITHUB_TOKEN:?the job needs a token}
export RUN=$GITHUB_RUN_NUMBER

pull_request() {
  jq --exit-status .pull_request.number "$GITHUB_EVENT_PATH" || fail 'a plan is made only for a pull request'
}

own_comment() {
  local number
  number=$(pull_request)
  get_all "issues/$number/comments" |
    jq --slurp 'map(select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARKER))))[-1]'
}

write_comment() {
  local number
  number=$(pull_request)
  if [[ -n $1 ]]; then send PATCH "issues/comments/$1"; else send POST "issues/$number/comments"; fi
}

# workflow_runs [CURL-ARGUMENT...]: the newest runs of the workflow that is running.
workflow_runs() {
  local workflow
  workflow=$(get "actions/runs/$GITHUB_RUN_ID" | jq --exit-status .workflow_id)
  get "actions/workflows/$workflow/runs?per_page=100" --get "$@" | jq .workflow_runs
}

earlier_runs() {
  workflow_runs --data event=push --data-urlencode "branch=${GITHUB_BASE_REF:-$GITHUB_REF_NAME}" |
    jq --raw-output '.[] | select(.status != "completed" and .run_number < (env.RUN | tonumber)) | .html_url'
}

download_plan() {
  local head run archive
  head=$(get "commits/$GITHUB_SHA/pulls" |
    jq --raw-output 'map(select(.merged_at != null and .base.ref == env.GITHUB_REF_NAME)) | max_by(.merged_at).head.sha // empty')
  [[ -n $head ]] || fail "no pull request has merged $GITHUB_SHA, so no plan has been reviewed"

  # A fork can have the same commit, and its own idea of what the plan job does.
  run=$(workflow_runs --data event=pull_request --data "head_sha=$head" |
    jq 'map(select(.head_repository.full_name == env.GITHUB_REPOSITORY)) | max_by(.run_number) | select(.conclusion == "success").id')
  [[ -n $run ]] || fail 'the last run of the pull request has not succeeded, so it has no plan'

  archive=$(get "actions/runs/$run/artifacts?name=${name:?}-plan" |
    jq --raw-output '.artifacts | map(select(.expired | not)) | max_by(.id).archive_download_url // empty')
  [[ -n $archive ]] || fail "the pull request has no artifact $name-plan, or it has expired"
  request "$archive" --retry 3 --output "${work:?}/artifact.zip" || fail 'cannot download the plan'
  unzip -p "$work/artifact.zip" plan.age >"$1"
}
