# docs/guides/ci.md says how to use it.
name: kubemeld
description: Plans and comments on a pull request, and applies the reviewed plan after the merge.

inputs:
  config:
    description: The arguments of `kubemeld diff`, such as `app.jsonnet --gc-tag shop`.
  kubeconfig:
    description: The text of a kubeconfig. Leave it out if an earlier step has set KUBECONFIG.
  plan-recipient:
    description: The public age key, to which the plan is encrypted.
  plan-identity:
    description: The private age key, with which the plan is decrypted.
  update-flags:
    description: Further arguments of `kubemeld update --plan`.
    default: --wait --rollback
  name:
    description: Tells apart the comments and artifacts of several configs.
    default: kubemeld
  archive:
    description: The URL of a release archive. Without one, the action's own commit is built, and cached.
  sha256:
    description: The SHA-256 of that archive.
  step:
    description: One of plan, apply and install. By default, a pull request is planned and a push is applied.

runs:
  using: composite
  steps:
    - id: prepare
      shell: bash
      env:
        STEP: ${{ inputs.step }}
        KUBEMELD_ARCHIVE: ${{ inputs.archive }}
        KUBEMELD_SHA256: ${{ inputs.sha256 }}
      run: |
        case ${STEP:-$GITHUB_EVENT_NAME} in
          plan | pull_request) step=plan ;;
          apply | push) step=apply ;;
          install) step=install ;;
          *) echo 'error: set the input step to plan, apply or install' >&2; exit 1 ;;
        esac
        key=$("$GITHUB_ACTION_PATH/../../../scripts/ci/install" --key)
        printf '%s\n' "step=$step" "key=kubemeld-$key" >>"$GITHUB_OUTPUT"

    - id: restore
      if: inputs.archive == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/kubemeld
        key: ${{ steps.prepare.outputs.key }}

    - name: Install kubemeld
      shell: bash
      env:
        KUBEMELD_ARCHIVE: ${{ inputs.archive }}
        KUBEMELD_SHA256: ${{ inputs.sha256 }}
      run: |
        "$GITHUB_ACTION_PATH/../../../scripts/ci/install" "$RUNNER_TEMP/kubemeld"
        echo "$RUNNER_TEMP/kubemeld/bin" >>"$GITHUB_PATH"

    # It is saved at once, so that a plan that fails does not lose the build.
    - if: inputs.archive == '' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/kubemeld
        key: ${{ steps.prepare.outputs.key }}

    - name: Plan or apply
      if: steps.prepare.outputs.step != 'install'
      shell: bash
      env:
        STEP: ${{ steps.prepare.outputs.step }}
        GITHUB_TOKEN: ${{ github.token }}
        KUBEMELD_CONFIG: ${{ inputs.config }}
        KUBEMELD_NAME: ${{ inputs.name }}
        KUBEMELD_UPDATE_FLAGS: ${{ inputs.update-flags }}
        PLAN_RECIPIENT: ${{ inputs.plan-recipient }}
        KUBECONFIG_TEXT: ${{ inputs.kubeconfig }}
        IDENTITY_TEXT: ${{ inputs.plan-identity }}
      run: |
        command -v age >/dev/null || { sudo apt-get update -qq && sudo apt-get install -qq --yes age; }
        keys=$(mktemp -d)
        trap 'rm -rf "$keys"' EXIT
        if [[ -n $KUBECONFIG_TEXT ]]; then
          export KUBECONFIG=$keys/kubeconfig
          printenv KUBECONFIG_TEXT >"$KUBECONFIG"
        fi
        export PLAN_IDENTITY=$keys/identity
        printf '%s' "$IDENTITY_TEXT" >"$PLAN_IDENTITY"
        unset KUBECONFIG_TEXT IDENTITY_TEXT
        if [[ $STEP == plan ]]; then
          "$GITHUB_ACTION_PATH/../../../scripts/ci/plan" "$RUNNER_TEMP/plan.age"
        else
          "$GITHUB_ACTION_PATH/../../../scripts/ci/apply"
        fi

    - if: steps.prepare.outputs.step == 'plan'
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}-plan
        path: ${{ runner.temp }}/plan.age
        if-no-files-found: error
        retention-days: 30
        overwrite: true
