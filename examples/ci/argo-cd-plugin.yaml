# Save this as /home/argocd/cmp-server/config/plugin.yaml, in a sidecar of the repo server that has kubemeld.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: kubemeld
spec:
  generate:
    command: [sh, -ec]
    args:
      - |
        set -- -V KUBE_VERSION -V KUBE_API_VERSIONS -- "${ARGOCD_ENV_INPUT:-.}"
        # The destination's namespace is only for a config that names none.
        environments=$(kubemeld env list -o json "$@")
        if ! printf '%s\n' "$environments" | sed -n '/"spec": {/,$p' | grep -q '"namespace":'; then
          set -- --namespace="$ARGOCD_APP_NAMESPACE" "$@"
        fi
        objects=$(kubemeld show --apply-namespace ${ARGOCD_ENV_NAME:+--name="$ARGOCD_ENV_NAME"} "$@")
        [ -n "$objects" ] || { echo 'the config has no object, and Argo CD would prune them all' >&2; exit 1; }
        printf '%s\n' "$objects"
