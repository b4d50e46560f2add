name: deploy
on:
  pull_request: { branches: [main] }
  push: { branches: [main] }
jobs:
  kubemeld:
    if: github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    environment: ${{ github.event_name == 'push' && 'production' || 'plan' }}
    permissions: { contents: read, pull-requests: write, actions: read }
    steps:
      - uses: actions/checkout@v4
        with: { fetch-depth: 0 }
      - uses: OWNER/kubemeld/.github/actions/deploy@COMMIT
        with:
          config: app.jsonnet --gc-tag shop
          kubeconfig: ${{ secrets.KUBE_CONFIG }}
          plan-recipient: ${{ vars.PLAN_RECIPIENT }}
          plan-identity: ${{ secrets.PLAN_IDENTITY }}
