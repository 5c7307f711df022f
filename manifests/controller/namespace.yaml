apiVersion: v1
kind: Namespace
metadata:
  name: commatrix-controller
  labels:
    # For the pods through which it reads the nodes' kernels. Its own pod has no privilege.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
    security.openshift.io/scc.podSecurityLabelSync: "false"
  annotations:
    # An empty selector cancels the cluster's default one, which would keep those pods off the control plane.
    openshift.io/node-selector: ""
---
# The metrics name the ports that lose traffic, and have no login.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: commatrix-controller
  namespace: commatrix-controller
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: commatrix-controller
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
      from:
        - namespaceSelector:
            matchExpressions:
              - key: kubernetes.io/metadata.name
                operator: In
                values: [monitoring, openshift-monitoring, openshift-user-workload-monitoring]
    - ports: [{port: 8081}]
