# What a cluster's API cannot show. catalog.go explains the fields.
# Derivation reads this file and never docs-matrices/, so that comparing the two can fail.

services:
  # Every distribution
  - name: kubelet
    why: the API server reaches the kubelet for exec, logs and metrics
    ports: [tcp/10250]
    kubeletPort: true
  - name: sshd
    why: administrators log in to nodes
    ports: [tcp/22]
    optional: true
    when: {distributions: &machines [openshift, crc, microshift, kubeadm, kubernetes]}
  - name: dhcp-client
    why: a lease may be renewed by a broadcast, which connection tracking does not see as a reply
    ports: [udp/68]
    optional: true
    when: {distributions: *machines}
  - name: dhcpv6-client
    why: the answer to a multicast request comes from another address, so it is not seen as a reply
    ports: [udp/546]
    optional: true
    when: {distributions: *machines, ipv6: true}

  # kubeadm, kind and their kin. Their static pods and kube-proxy declare few ports or none.
  - name: kube-apiserver
    why: every node and client talks to the API server
    ports: [tcp/6443]
    portFlag: secure-port
    when: {workload: kube-system/kube-apiserver}
  - name: etcd
    why: API servers are etcd's clients, and its members talk to each other
    ports: [tcp/2379, tcp/2380]
    when: {workload: kube-system/etcd}
  - name: kube-controller-manager
    why: it serves metrics and health
    ports: [tcp/10257]
    portFlag: secure-port
    when: {workload: kube-system/kube-controller-manager}
  - name: kube-scheduler
    why: it serves metrics and health
    ports: [tcp/10259]
    portFlag: secure-port
    when: {workload: kube-system/kube-scheduler}
  - name: kube-proxy
    why: load balancers ask whether the node can take Service traffic
    ports: [tcp/10256]
    when: {workload: kube-system/kube-proxy}
  - name: flannel
    why: pod traffic between nodes travels in VXLAN
    ports: [udp/8472]
    unseen: true
    when: {workload: "*/kube-flannel*"}
  - name: calico
    why: routes travel in BGP, and pod traffic in IP-in-IP or VXLAN, as configured
    ports: [tcp/179, ipip, udp/4789]
    unseen: true
    when: {workload: "*/calico-node"}
  - name: calico-typha
    why: Calico's node agents read the datastore through Typha
    ports: [tcp/5473]
    when: {workload: "*/calico-typha"}

  # OpenShift
  - name: rpcbind
    why: NFS version 3 mounts need the port mapper
    ports: [tcp/111, udp/111]
    optional: true
    when: {distributions: &openshift [openshift, crc]}
  - name: kube-apiserver
    why: every node and client talks to the API server
    ports: [tcp/6443]
    when: {distributions: *openshift, roles: [master]}
  - name: etcd
    why: API servers are etcd's clients, its members talk to each other, and 9978 serves its metrics
    ports: [tcp/2379, tcp/2380, tcp/9978]
    when: {distributions: *openshift, workload: openshift-etcd/etcd}
  - name: machine-config-server
    why: new nodes fetch their configuration, and load balancers check the server's health
    ports: [tcp/22623, tcp/22624]
    when: {workload: openshift-machine-config-operator/machine-config-server}
  - name: geneve
    why: pod traffic between nodes travels in Geneve, which is exempt from connection tracking
    ports: [udp/6081]
    unseen: true
    when: {distributions: *openshift, networkType: OVNKubernetes, topology: mno}
  - name: ovnkube-node
    why: load balancers ask whether the node can take Service traffic, and 9107 is the egress IP health check
    ports: [tcp/9107, tcp/10256]
    when: {distributions: *openshift, networkType: OVNKubernetes}
  - name: ipsec
    why: nodes agree on keys and exchange encrypted traffic
    ports: [udp/500, udp/4500, esp]
    unseen: true
    when: {ipsec: true}
  - name: keepalived
    why: without its advertisements every node claims the virtual addresses
    ports: [vrrp]
    when: {workload: openshift-*-infra/keepalived}
  - name: haproxy
    why: it balances the API's virtual address, and 9444 is its health check
    ports: [tcp/9444, tcp/9445]
    when: {workload: openshift-*-infra/haproxy}
  - name: haproxy-monitor
    why: it reports the health of the API's load balancer
    ports: [tcp/9454]
    when: {workload: openshift-*-infra/haproxy, since: "4.19"}
  - name: coredns
    why: the node's own resolver answers its pods, and 18080 is its health check
    ports: [tcp/53, udp/53, tcp/18080]
    when: {workload: openshift-*-infra/coredns}

unreachable:
  - name: kubelet
    why: the kubelet no longer serves cAdvisor or its read-only port, though monitoring Services still list them
    ports: [tcp/4194, tcp/10255]
    when: {service: kube-system/*kubelet}
  - name: ovnkube-node
    why: a script binds these metrics ports to loopback, behind a proxy
    ports: [tcp/29103, tcp/29105]
    when: {workload: openshift-ovn-kubernetes/*}

securePorts:
  kube-controller-manager: 10257
  cloud-controller-manager: 10258
  kube-scheduler: 10259

transient:
  rpc.statd: it takes new random ports at every start
  dig: it is a DNS query in flight
