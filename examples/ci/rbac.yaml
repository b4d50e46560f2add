# The rights of the two jobs, for a config of ConfigMaps, Secrets, Services and Deployments in the namespace `shop`.
# docs/reference/pipelines.md says what each is for.
apiVersion: v1
kind: ServiceAccount
metadata: { name: kubemeld-plan, namespace: shop }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: kubemeld-apply, namespace: shop }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: kubemeld-plan, namespace: shop }
rules:
  - { apiGroups: [''], resources: [configmaps, secrets, services], verbs: [get, list] }
  - { apiGroups: [apps], resources: [deployments], verbs: [get, list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: kubemeld-apply, namespace: shop }
rules:
  - { apiGroups: [''], resources: [configmaps, secrets, services], verbs: [get, create, update, delete] }
  - { apiGroups: [apps], resources: [deployments], verbs: [get, create, update, delete] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update, delete] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: kubemeld-plan, namespace: shop }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubemeld-plan }
subjects: [{ kind: ServiceAccount, name: kubemeld-plan, namespace: shop }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: kubemeld-apply, namespace: shop }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubemeld-apply }
subjects: [{ kind: ServiceAccount, name: kubemeld-apply, namespace: shop }]
