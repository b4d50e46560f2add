# shellcheck shell=bash
# What the pipeline's scripts share: a private folder, and requests to the forge.
#
# The file of a forge, github.sh or gitlab.sh, sets api_url, token and RUN, which numbers this run, and defines:
#
#   own_comment              prints our comment on this pull request as JSON, or null
#   write_comment [ID]       makes a comment of the JSON on standard input, or replaces the comment ID
#   earlier_runs             prints the unfinished runs that earlier merges into the same branch have started
#   download_plan FILE       writes the encrypted plan of the pull request that this commit has merged

fail() {
  echo "error: $*" >&2
  exit 1
}

# The plan, the token and the key never lie in the checkout, where a cache or an artifact could take them along.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

# One pull request can have a plan for each of several configs. Each has its own comment and artifact.
name=${KUBEMELD_NAME:-kubemeld}
[[ $name =~ ^[A-Za-z0-9_]+(-[A-Za-z0-9_]+)*$ ]] || fail "the name '$name' may have only letters, digits, _ and single dashes"
export MARKER="<!-- kubemeld plan: $name -->"

# request URL [CURL-ARGUMENT...]: the token goes through a pipe, since other users can read a command line.
request() {
  curl --fail --silent --show-error --location --globoff --max-time 300 \
    --header @<(echo "Authorization: Bearer ${token:?}") --url "$@"
}

# get PATH [CURL-ARGUMENT...]
get() {
  request "${api_url:?}/$1" --retry 3 "${@:2}" || fail "cannot get $1"
}

# send METHOD PATH: sends the JSON on standard input. It is not repeated, since that could make a second comment.
send() {
  request "$api_url/$2" --request "$1" --header 'Content-Type: application/json' --data-binary @- || fail "cannot $1 $2"
}

# get_all PATH: prints each entry of a list that has pages.
get_all() {
  local page=1
  while true; do
    get "$1?per_page=100&page=$page" --output "$work/page.json"
    jq --compact-output '.[]' "$work/page.json"
    (($(jq length "$work/page.json") == 100)) || break
    ((page += 1))
  done
}

# split_words TEXT: sets the array `words`. Quotes group words as in a shell, and nothing is expanded or run.
split_words() {
  words=()
  [[ $1 == *[![:space:]]* ]] || return 0
  xargs printf '%s\0' <<<"$1" >"$work/words" || fail "cannot split into words: $1"
  local word
  while IFS= read -r -d '' word; do words+=("$word"); done <"$work/words"
}

# GitHub's `concurrency` would cancel a run that waits, and GitLab's `resource_group` keeps no order.
wait_for_earlier_runs() {
  local runs announced='' pause=1 deadline=$((SECONDS + 45 * 60))
  while true; do
    runs=$(earlier_runs)
    [[ -n $runs ]] || return 0
    ((SECONDS < deadline)) || fail "these runs of earlier merges have not ended in 45 minutes: $runs"
    [[ $runs == "$announced" ]] || echo "Waiting for the runs of earlier merges: $runs" >&2
    announced=$runs
    sleep "$pause"
    ((pause = pause < 30 ? pause * 2 : pause))
  done
}

if [[ ${GITHUB_ACTIONS:-} == true ]]; then
  # shellcheck source=scripts/ci/github.sh
  source "${BASH_SOURCE[0]%/*}/github.sh"
elif [[ ${GITLAB_CI:-} == true ]]; then
  # shellcheck source=scripts/ci/gitlab.sh
  source "${BASH_SOURCE[0]%/*}/gitlab.sh"
else
  fail 'this script runs only in GitHub Actions or GitLab CI'
fi
