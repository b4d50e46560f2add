include:
  - { project: GROUP/kubemeld, ref: COMMIT, file: .gitlab/deploy.yml }
variables:
  KUBEMELD_SOURCE: https://gitlab-ci-token:$CI_JOB_TOKEN@$CI_SERVER_FQDN/GROUP/kubemeld.git
  KUBEMELD_COMMIT: COMMIT
  KUBEMELD_CONFIG: app.jsonnet --gc-tag shop
