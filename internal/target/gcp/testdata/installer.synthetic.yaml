# Synthetic: the rules of a public cluster "c", written from what the installer and the cloud controller create.
- name: c-api
  network: &net https://www.googleapis.com/compute/v1/projects/host/global/networks/c-network
  targetTags: [c-control-plane]
  allowed: [{IPProtocol: tcp, ports: ["6443"]}]
- name: c-health-checks
  network: *net
  sourceRanges: &probers [35.191.0.0/16, 130.211.0.0/22, 209.85.152.0/22, 209.85.204.0/22]
  targetTags: [c-control-plane]
  allowed: [{IPProtocol: tcp, ports: ["6080", "6443", "22624"]}]
- name: c-etcd
  network: *net
  sourceTags: [c-control-plane]
  targetTags: [c-control-plane]
  allowed: [{IPProtocol: tcp, ports: [2379-2380]}]
- name: c-control-plane
  network: *net
  sourceTags: [c-worker, c-control-plane]
  targetTags: [c-control-plane]
  allowed: [{IPProtocol: tcp, ports: ["10257"]}, {IPProtocol: tcp, ports: ["10259", "22623"]}]
- name: c-internal-network
  network: *net
  sourceRanges: [10.0.0.0/16]
  targetTags: [c-worker, c-control-plane]
  allowed: [{IPProtocol: icmp}, {IPProtocol: tcp, ports: ["22"]}]
- name: c-internal-cluster
  network: *net
  sourceTags: [c-worker, c-control-plane]
  targetTags: [c-worker, c-control-plane]
  allowed:
    - {IPProtocol: esp}
    - {IPProtocol: udp, ports: ["500", "4500", "4789", "6081", 9000-9999, 30000-32767]}
    - {IPProtocol: tcp, ports: [9000-9999, "10250", 30000-32767]}
- name: k8s-fw-a1
  description: '{"kubernetes.io/service-name":"openshift-ingress/router-default"}'
  network: *net
  sourceRanges: [0.0.0.0/0]
  targetTags: [c-worker, c-control-plane, c-master]
  allowed: [{IPProtocol: tcp, ports: ["80", "443"]}]
- name: k8s-a1-http-hc
  network: *net
  sourceRanges: *probers
  targetTags: [c-worker, c-control-plane, c-master]
  allowed: [{IPProtocol: tcp, ports: ["32633"]}]
