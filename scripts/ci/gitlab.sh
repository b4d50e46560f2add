# shellcheck shell=bash disable=SC2034  # common.sh reads the variables.
# The requests to GitLab. common.sh says what each function is for.

api_url=$CI_API_V4_URL/projects/$CI_PROJECT_ID
token=${GITLAB_TOKEN:?set it to a project access token with the scope api}
export RUN=$CI_PIPELINE_ID

own_comment() {
  local user
  user=$(request "$CI_API_V4_URL/user" --retry 3 | jq --exit-status .id) || fail 'cannot get the user of GITLAB_TOKEN'
  get_all "merge_requests/$CI_MERGE_REQUEST_IID/notes" |
    jq --slurp --argjson user "$user" 'map(select(.author.id == $user and (.body | startswith(env.MARKER)))) | max_by(.id)'
}

write_comment() {
  local notes=merge_requests/$CI_MERGE_REQUEST_IID/notes
  if [[ -n $1 ]]; then send PUT "$notes/$1"; else send POST "$notes"; fi
}

# A pipeline that is `manual` waits for a person, who may never come, so it counts as finished.
earlier_runs() {
  get 'pipelines?per_page=100&source=push' --get --data-urlencode "ref=${CI_MERGE_REQUEST_TARGET_BRANCH_NAME:-$CI_COMMIT_BRANCH}" |
    jq --raw-output '.[]
      | select(.status | IN("success", "failed", "canceled", "skipped", "manual") | not)
      | select(.id < (env.RUN | tonumber))
      | .web_url'
}

download_plan() {
  local number pipeline job
  number=$(get "repository/commits/$CI_COMMIT_SHA/merge_requests" |
    jq 'map(select(.state == "merged" and .target_branch == env.CI_COMMIT_BRANCH)) | max_by(.merged_at).iid // empty')
  [[ -n $number ]] || fail "no merge request has merged $CI_COMMIT_SHA, so no plan has been reviewed"

  # The pipeline of a fork runs in the fork's project, and the pipeline of a branch has no plan job.
  pipeline=$(get "merge_requests/$number/pipelines?per_page=100" |
    jq --arg ref "^refs/merge-requests/$number/(head|merge)\$" \
      'map(select(.project_id == (env.CI_PROJECT_ID | tonumber) and (.ref | test($ref)))) | max_by(.id).id // empty')
  [[ -n $pipeline ]] || fail 'the merge request has no pipeline in this project, so it has no plan'

  job=$(get_all "pipelines/$pipeline/jobs" |
    jq --slurp --arg job "${name:?}-plan" 'map(select(.name == $job and .status == "success"))[0].id // empty')
  [[ -n $job ]] || fail "the last job $name-plan of the merge request has not succeeded, so it has no plan"
  get "jobs/$job/artifacts/plan.age" --output "$1"
}
