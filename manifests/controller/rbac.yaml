apiVersion: v1
kind: ServiceAccount
metadata:
  name: commatrix-controller
  namespace: commatrix-controller
---
# What the matrix is derived from, as in rbac-read.yaml, and the status that it keeps.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: commatrix-controller-watch
rules:
  - apiGroups: [""]
    resources: [nodes, pods, services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [commatrix.openshift.io]
    resources: [firewallpolicies]
    verbs: [get, list, watch]
  # On OpenShift
  - apiGroups: [config.openshift.io]
    resources: [infrastructures, networks, clusterversions]
    resourceNames: [cluster, version]
    verbs: [get]
  - apiGroups: [operator.openshift.io]
    resources: [networks]
    resourceNames: [cluster]
    verbs: [get]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools]
    verbs: [list, watch]
  # Without one of the rest, a gap or a note says what could not be known.
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    # Add the name of your network plugin's, if it has another.
    resourceNames:
      - antrea-config
      - calico-config
      - canal-config
      - cilium-config
      - kube-flannel-cfg
      - kube-proxy
      - kube-proxy-config
      - microshift-version
      - rke2-canal-config
    verbs: [get]
  - apiGroups: [crd.projectcalico.org, projectcalico.org]
    resources: [bgpconfigurations, felixconfigurations, ippools]
    verbs: [list, watch]
  - apiGroups: [monitoring.coreos.com]
    resources: [servicemonitors]
    verbs: [list, watch]
  - apiGroups: [metal3.io]
    resources: [provisionings]
    verbs: [list, watch]
  - apiGroups: [metallb.io]
    resources: [bfdprofiles]
    verbs: [list, watch]
  - apiGroups: [frrk8s.metallb.io]
    resources: [frrconfigurations]
    verbs: [list, watch]
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions]
    verbs: [list, watch]
  - apiGroups: [olm.operatorframework.io]
    resources: [clusterextensions]
    verbs: [list, watch]
  # Whether chronyd is a server. Without it UDP 123 is open, and so the rules would differ from an administrator's.
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigs]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes, namespaces]
    verbs: [get]
  - apiGroups: [image.openshift.io]
    resources: [imagestreams]
    resourceNames: [tools]
    verbs: [get]
  - apiGroups: [commatrix.openshift.io]
    resources: [firewallpolicies/status]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: commatrix-controller-watch
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: commatrix-controller-watch}
subjects:
  - {kind: ServiceAccount, name: commatrix-controller, namespace: commatrix-controller}
---
# Its lease, and a privileged pod on each node. Nothing less can read a node's kernel, and it amounts to root there.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: commatrix-controller
  namespace: commatrix-controller
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, get, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, delete, deletecollection]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [privileged]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: commatrix-controller
  namespace: commatrix-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: commatrix-controller}
subjects:
  - {kind: ServiceAccount, name: commatrix-controller, namespace: commatrix-controller}
---
# The Events of an object that has no namespace are kept in this one.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: commatrix-controller-events
  namespace: default
rules:
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: commatrix-controller-events
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: commatrix-controller-events}
subjects:
  - {kind: ServiceAccount, name: commatrix-controller, namespace: commatrix-controller}
