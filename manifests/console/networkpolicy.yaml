apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: commatrix-console
  namespace: commatrix-console
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: openshift-console
      ports:
        - {protocol: TCP, port: 9443}
  # By port alone: no selector matches an API server on the host's network, or one outside the cluster.
  egress:
    - ports:
        - {protocol: TCP, port: 6443}
        - {protocol: TCP, port: 443}
    # DNS, which OpenShift's pods serve on 5353.
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
        - {protocol: UDP, port: 5353}
        - {protocol: TCP, port: 5353}
