# Each rollout has a namespace of its own, by which other commands know that it is under way.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: commatrix-controller-automatic
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [create, list, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [default]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  # On OpenShift
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [privileged]
    verbs: [use]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigs]
    verbs: [list, create, update, delete]
  - apiGroups: [operator.openshift.io]
    resources: [machineconfigurations]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: commatrix-controller-automatic
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: commatrix-controller-automatic}
subjects:
  - {kind: ServiceAccount, name: commatrix-controller, namespace: commatrix-controller}
