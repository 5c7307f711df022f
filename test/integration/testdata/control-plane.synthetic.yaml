# Synthetic: the Routes and Services of a hosted control plane, cut down to what its router goes by.
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: oauth-internal, labels: {hypershift.openshift.io/hosted-control-plane: blue}}
spec:
  host: oauth.apps.blue.hypershift.local
  to: {name: oauth-openshift}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: ignition-server, labels: {hypershift.openshift.io/hosted-control-plane: blue}}
spec:
  host: ignition-server.apps.blue.hypershift.local
  to: {name: ignition-server-proxy}
  port: {targetPort: 8443}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: konnectivity-server, labels: {hypershift.openshift.io/hosted-control-plane: blue}}
spec:
  host: konnectivity-server.apps.blue.hypershift.local
  to: {name: konnectivity-server}
  port: {targetPort: agent}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: of-the-management-cluster}
spec:
  host: elsewhere.example.test
  to: {name: kube-apiserver}
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Service, metadata: {name: private-router}, spec: {ports: [{port: 443, targetPort: 8443}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: kube-apiserver}, spec: {ports: [{port: 6443}]}}
  - apiVersion: v1
    kind: Service
    metadata:
      name: oauth-openshift
    spec: {ports: [{port: 6443}]}
  - apiVersion: v1
    kind: Service
    metadata: {name: ignition-server-proxy}
    spec: {ports: [{port: 443, targetPort: 8443}]}
  - apiVersion: v1
    kind: Service
    metadata: {name: konnectivity-server}
    spec: {ports: [{name: health, port: 2041}, {name: agent, port: 8091}]}
