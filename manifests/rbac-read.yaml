# What "oc commatrix generate" and "explain" need. It changes nothing, and shows no Secret.
apiVersion: v1
kind: Namespace
metadata:
  name: commatrix
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reader
  namespace: commatrix
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: commatrix-read
rules:
  - apiGroups: [""]
    resources: [nodes, pods, services]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [commatrix.openshift.io]
    resources: [firewallpolicies]
    verbs: [get]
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
    verbs: [list]
  # Without one of the rest, a gap or a note says what could not be known.
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list]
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
    verbs: [list]
  - apiGroups: [monitoring.coreos.com]
    resources: [servicemonitors]
    verbs: [list]
  - apiGroups: [metal3.io]
    resources: [provisionings]
    verbs: [list]
  - apiGroups: [metallb.io]
    resources: [bfdprofiles]
    verbs: [list]
  - apiGroups: [frrk8s.metallb.io]
    resources: [frrconfigurations]
    verbs: [list]
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions]
    verbs: [list]
  - apiGroups: [olm.operatorframework.io]
    resources: [clusterextensions]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: commatrix-read
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: commatrix-read}
subjects:
  - {kind: ServiceAccount, name: reader, namespace: commatrix}
