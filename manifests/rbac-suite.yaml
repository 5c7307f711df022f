# What the suite and "oc commatrix firewall" need, on top of rbac-read.yaml, which must be applied first.
# It may create privileged pods, which amounts to root on every node. The roles are cluster-wide because each run makes
# a namespace of its own.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: suite
  namespace: commatrix
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: commatrix-suite
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, delete]
  # WebSockets are a get, and SPDY a create.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  # For "firewall apply" to store its policy, and the first time to define that kind
  - apiGroups: [commatrix.openshift.io]
    resources: [firewallpolicies]
    verbs: [create, update]
  - apiGroups: [commatrix.openshift.io]
    resources: [firewallpolicies/status]
    verbs: [update]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [firewallpolicies.commatrix.openshift.io]
    verbs: [create, patch]
  # For the built-in e2e specs
  - apiGroups: [""]
    resources: [services]
    verbs: [create, get, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [create, get]
  # On OpenShift. MachineConfigs show whether chronyd is a server; they also hold secrets, so the reader has none.
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [privileged]
    verbs: [use]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigs]
    verbs: [get, list, create, update, delete]
  - apiGroups: [operator.openshift.io]
    resources: [machineconfigurations]
    verbs: [get, patch]
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators]
    verbs: [list]
  - apiGroups: [image.openshift.io]
    resources: [imagestreams]
    resourceNames: [tools]
    verbs: [get]
  # For --upgrade-to-version and --upgrade-to-image
  - apiGroups: [config.openshift.io]
    resources: [clusterversions]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: commatrix-suite
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: commatrix-suite}
subjects:
  - {kind: ServiceAccount, name: suite, namespace: commatrix}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: commatrix-suite-read
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: commatrix-read}
subjects:
  - {kind: ServiceAccount, name: suite, namespace: commatrix}
