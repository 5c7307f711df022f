# What a cluster's API cannot show. catalog.go and condition.go explain the fields.
# Derivation reads this file and never docs-matrices/, so that comparing the two can fail.
# Sources that are too narrow are an outage, so an entry whose clients are not known states none.

services:
  # Every distribution
  - name: kubelet
    why: the API server reaches the kubelet for exec, logs and metrics
    ports: [tcp/10250]
    kubeletPort: true
    sources: [cluster]
    when: {distributions: [openshift, crc, microshift, kubeadm, kind]}
  - name: kubelet
    why: the API server, which may run outside the cluster's networks, reaches the kubelet for exec, logs and metrics
    ports: [tcp/10250]
    kubeletPort: true
    when: {distributions: [kubernetes]}
  - name: sshd
    why: administrators log in to nodes
    ports: [tcp/22]
    optional: true
    when: {distributions: &machines [openshift, crc, microshift, kubeadm, kubernetes]}
  - name: dhcp-client
    why: a lease may be renewed by a broadcast, which connection tracking does not see as a reply
    ports: [udp/68]
    optional: true
    sources: [any]
    when: {distributions: *machines}
  - name: dhcpv6-client
    why: the answer to a multicast request comes from another address, so it is not seen as a reply
    ports: [udp/546]
    optional: true
    sources: [any]
    when: {distributions: *machines, ipv6: true}
  - name: chronyd
    why: the node serves time to other machines
    ports: [udp/123]
    sources: [any]
    when: {distributions: *machines, timeServer: true}
  - name: chronyd
    why: the node may serve time to other machines, as its configuration could not be read
    ports: [udp/123]
    optional: true
    sources: [any]
    when: {distributions: *machines, mayServeTime: true}

  # kubeadm, kind and their kin. Their static pods declare few ports or none.
  - name: kube-apiserver
    why: every node and client talks to the API server
    ports: [tcp/6443]
    portFlag: secure-port
    sources: [any]
    when: {workloads: [kube-system/kube-apiserver]}
  - name: etcd
    why: API servers are etcd's clients
    ports: [tcp/2379]
    portFlag: listen-client-urls
    sources: [master, etcd]
    clusterOnly: true
    when: {workloads: [kube-system/etcd]}
  - name: etcd
    why: its members talk to each other
    ports: [tcp/2380]
    portFlag: listen-peer-urls
    sources: [master, etcd]
    clusterOnly: true
    when: {workloads: [kube-system/etcd]}
  - name: kube-controller-manager
    why: it serves metrics and health
    ports: [tcp/10257]
    portFlag: secure-port
    when: {workloads: [kube-system/kube-controller-manager]}
  - name: kube-scheduler
    why: it serves metrics and health
    ports: [tcp/10259]
    portFlag: secure-port
    when: {workloads: [kube-system/kube-scheduler]}

  # OpenShift
  - name: rpcbind
    why: NFS version 3 mounts need the port mapper
    ports: [tcp/111, udp/111]
    optional: true
    sources: [local]
    when: {distributions: &openshift [openshift, crc]}
  - name: rpcbind
    why: the servers of NFS version 3 volumes ask the port mapper where to call back about locks
    ports: [tcp/111, udp/111]
    optional: true
    sources: [any]
    when: {distributions: *machines, nfsv3: true}
  - name: kube-apiserver
    why: every node and client talks to the API server
    ports: [tcp/6443]
    sources: [any]
    when: {distributions: [openshift, crc, microshift], roles: [master]}
  - name: etcd
    why: API servers are etcd's clients, and its members talk to each other
    ports: [tcp/2379, tcp/2380]
    sources: &members [master, arbiter]
    clusterOnly: true
    when: {distributions: *openshift, workloads: &etcd [openshift-etcd/etcd]}
    alsoOn: *members
  - name: etcd-monitoring
    why: it serves the metrics that its proxy publishes
    ports: [tcp/9978]
    sources: [cluster]
    when: {distributions: *openshift, workloads: *etcd}
    alsoOn: *members
  - name: etcd-monitoring
    why: it serves HTTP apart from gRPC
    ports: [tcp/2381]
    unseen: true
    sources: [local]
    when: {distributions: *openshift, workloads: *etcd, since: "4.23"}
    alsoOn: *members
  - name: machine-config-server
    why: new nodes fetch their configuration, and load balancers check the server's health
    ports: [tcp/22623, tcp/22624]
    sources: [load-balancer]
    when: {distributions: *openshift, workloads: [openshift-machine-config-operator/machine-config-server]}
    alsoOn: [master]
  - name: kube-rbac-proxy-crio
    why: it publishes CRI-O's metrics on every node
    ports: [tcp/9637]
    unseen: true
    when: {distributions: *openshift, workloads: [openshift-machine-config-operator/kube-rbac-proxy-crio]}
    alsoOn: [master, worker]
  - name: crio
    why: Prometheus scrapes CRI-O itself in the releases before it had a proxy
    ports: [tcp/9537]
    unseen: true
    when: {distributions: *openshift, until: "4.15"}
  - name: cluster-cloud-controller-manager
    why: the operator of the cloud controllers listens on it
    ports: [tcp/9443]
    unseen: true
    when:
      workloads: [openshift-cloud-controller-manager-operator/cluster-cloud-controller-manager-operator]
      since: "4.22"
  - name: cloud-controller-manager
    why: the cloud controller of this release listens on it without declaring it
    ports: [tcp/10260]
    optional: true
    when: {workloads: [openshift-cloud-controller-manager/aws-cloud-controller-manager], until: "4.18"}
  - name: ovnkube-node
    why: other nodes check whether this one can hold an egress IP
    ports: [tcp/9107]
    sources: [cluster]
    when: {distributions: *openshift, networkType: OVNKubernetes}
  - name: ovnkube-node
    why: load balancers ask whether the node can take Service traffic
    ports: [tcp/10256]
    sources: [load-balancer]
    when: {distributions: *openshift, networkType: OVNKubernetes}
  - name: ipsec
    why: nodes agree on keys and exchange encrypted traffic, with each other or with outside peers
    ports: [udp/500, udp/4500, esp]
    unseen: true
    when: {ipsec: true}
  - name: node-dns
    why: without a platform's DNS, a node may run a resolver of its own for the cluster's names
    ports: [tcp/53, udp/53]
    unseen: true
    when: {distributions: *openshift, platforms: [none]}
  - name: konnectivity-agent
    why: the kubelet checks the health of the tunnel to the hosted control plane
    ports: [tcp/2041]
    unseen: true
    sources: [local]
    when: {controlPlane: External, workloads: [kube-system/konnectivity-agent]}
  - name: fencing
    why: the two masters agree through pcsd and corosync on which of them survives a failure
    ports: [tcp/2224, udp/5405]
    unseen: true
    sources: [master]
    when: {controlPlane: DualReplica, roles: [master]}

  # OpenShift on premises, and in a cloud whose DNS the user provides
  - name: keepalived
    why: without its advertisements every node claims the virtual addresses
    ports: [vrrp]
    sources: [cluster]
    when: {workloads: &keepalived [openshift-*-infra/keepalived]}
    everyPool: true
  - name: keepalived
    why: a switch stops forwarding multicast advertisements to a node that does not answer its queries
    ports: [igmp]
    optional: true
    sources: [any]
    when: {workloads: *keepalived}
    everyPool: true
  - name: haproxy
    why: it balances the API's virtual address
    ports: [tcp/9445]
    sources: [any]
    when: {workloads: &haproxy [openshift-*-infra/haproxy]}
  - name: haproxy
    why: it reports the health of the API's load balancer
    ports: [tcp/9444]
    when: {workloads: *haproxy}
  - name: haproxy-monitor
    why: it reports the health of the API's load balancer
    ports: [tcp/9454]
    when: {workloads: *haproxy, since: "4.19"}
  - name: coredns
    why: the node's own resolver answers its pods, and 18080 is its health check
    ports: [tcp/53, udp/53, tcp/18080]
    when: {workloads: [openshift-*-infra/coredns]}
    everyPool: true
  - name: metal3-dnsmasq
    why: machines that the cluster provisions boot by DHCP and TFTP, from whichever master runs metal3
    ports: [udp/67, udp/69, udp/547]
    unseen: true
    sources: [any]
    when: {managedProvisioning: true, roles: [master]}
  # Ironic's exporter on 9608 needs no entry: where it is turned on, metal3's pod declares the port.
  - name: metal3
    why: machines that the cluster provisions, and their management controllers, fetch images and call Ironic
    ports: [tcp/6180, tcp/6183, tcp/6385, tcp/6388]
    unseen: true
    sources: [any]
    when: {workloads: [openshift-machine-api/metal3]}
  - name: frr-k8s
    why: nodes listen for each other's BGP sessions when the pod network has no overlay
    ports: [tcp/179]
    optional: true
    when: {workloads: [openshift-frr-k8s/frr-k8s], since: "4.20"}

  # MicroShift, whose control plane is a process of the host
  - name: etcd
    why: the API server on the same host is its client
    ports: [tcp/2379, tcp/2380, tcp/2381]
    unseen: true # releases differ in which of them they keep on loopback
    sources: [master]
    clusterOnly: true
    when: {distributions: &microshift [microshift], roles: [master]}
  - name: microshift
    why: its controllers and its scheduler serve metrics and health
    ports: [tcp/2112, tcp/8445, tcp/10257, tcp/10259]
    unseen: true
    sources: [local]
    when: {distributions: *microshift, roles: [master]}
  - name: mdns
    why: it answers multicast queries for the .local names of the node and its routes
    ports: [udp/5353, igmp]
    optional: true
    sources: [any]
    when: {distributions: *microshift}
  - name: router
    why: the router's load balancer Service takes the node's own addresses
    ports: [tcp/80, tcp/443]
    optional: true
    translated: true
    sources: [any]
    when: {distributions: *microshift}

  # Add-ons
  - name: bfd
    why: each BFD peer sends from a port of its own, so its packets are not seen as replies
    ports: [udp/3784, udp/3785, udp/4784]
    unseen: true
    sources: [any]
    when: {bfd: true, workloads: ["*/*frr-k8s", "*/frr-k8s-daemon", "*/speaker", "*/*metallb*-speaker"]}
  - name: ceph-mon
    why: Ceph's clients and daemons talk to the monitors, in either version of the protocol
    ports: [tcp/3300, tcp/6789]
    unseen: true
    when: {workloads: ["*/rook-ceph-mon-*"]}
  - name: ceph
    why: storage, manager and metadata daemons take free ports of this range at every start
    ports: [tcp/6800-7568]
    unseen: true
    when: {workloads: ["*/rook-ceph-osd-[0-9]*", "*/rook-ceph-mgr-*", "*/rook-ceph-mds-*"]}
  - name: ptp
    why: clocks exchange PTP messages in UDP multicast, unless they use plain Ethernet
    ports: [udp/319, udp/320, igmp]
    unseen: true
    sources: [any]
    when: {workloads: ["*/linuxptp-daemon"]}

clients:
  - name: etcd
    why: kubeadm neither declares nor publishes this port, so whoever did has clients among the pods
    ports: [tcp/2379]
    sources: [cluster]
    when: {workloads: [kube-system/etcd]}
  - name: router
    why: it is the way into the cluster
    ports: [tcp/80, tcp/443]
    sources: [any]
    when: {workloads: &router [openshift-ingress/router-*]}
  - name: router
    why: load balancers check its health
    ports: [tcp/1936]
    sources: [load-balancer]
    when: {workloads: *router}
  - name: kube-apiserver-insecure-readyz
    why: load balancers check the API server's health
    ports: [tcp/6080]
    sources: [load-balancer]
    when: {workloads: [openshift-kube-apiserver/kube-apiserver]}
  - name: local
    why: no cloud's rules let it pass between nodes
    ports: [tcp/8798, tcp/17697, tcp/10357, tcp/10300-10313]
    sources: [local]
    when:
      workloads:
        - openshift-machine-config-operator/machine-config-daemon
        - openshift-kube-apiserver/kube-apiserver
        - openshift-kube-controller-manager/kube-controller-manager
        - openshift-cluster-csi-drivers/*
  - name: provisioning
    why: machines that are not nodes yet are its clients
    ports: [tcp/5050, tcp/6180-6189, tcp/6385, tcp/6388]
    sources: [any]
    when: {workloads: [openshift-machine-api/metal3*, openshift-machine-api/ironic-proxy]}

unreachable:
  - name: kubelet
    why: the kubelet no longer serves cAdvisor or its read-only port, though monitoring Services still list them
    ports: [tcp/4194, tcp/10255]
    when: {service: kube-system/*kubelet}
  - name: ovnkube
    why: a script binds these metrics ports to loopback, behind a proxy
    ports: [tcp/29102, tcp/29103, tcp/29105, tcp/29108]
    when: {workloads: [openshift-ovn-kubernetes/*]}
  - name: loopback
    why: OpenShift's registry of host ports keeps it for loopback
    ports: [tcp/4180, tcp/8797, tcp/9259, tcp/9260, tcp/9977, tcp/29445]
    when:
      workloads:
        - openshift-*-infra/haproxy
        - openshift-cloud-controller-manager-operator/*
        - openshift-etcd/etcd
        - openshift-machine-config-operator/machine-config-daemon
  - name: recovery-controller
    why: it is given an address to listen on, but no published matrix and no master's sockets show the port
    ports: [tcp/9443, tcp/11443]
    despiteFlags: true
    when:
      workloads:
        - openshift-kube-controller-manager/kube-controller-manager
        - openshift-kube-scheduler/openshift-kube-scheduler
  - name: kube-apiserver-proxy
    why: &proxy a hosted cluster's API proxy listens on an address of the loopback device, such as 172.20.0.1
    ports: [tcp/1-65535]
    looksWide: true
    when: {distributions: *openshift, workloads: [kube-system/kube-apiserver-proxy]}
  - name: kube-apiserver-proxy
    why: *proxy
    ports: [tcp/1-65535]
    looksWide: true
    when: {controlPlane: External, service: default/kubernetes}

# AWS's load balancers have addresses in the machine network. Google's health checks come from fixed ranges.
loadBalancers:
  aws: [cluster]
  gcp:
    - cluster
    - 35.191.0.0/16
    - 130.211.0.0/22
    - 209.85.152.0/22
    - 209.85.204.0/22
    - 2600:1901:8001::/48
    - 2600:2d00:1:b029::/64

platforms: [aws, azure, gcp, vsphere, baremetal, none]
podPlatforms: [alibabacloud, external, ibmcloud, kubevirt, libvirt, nutanix, openstack, ovirt, powervs]
controlPlanes: [HighlyAvailable, SingleReplica, HighlyAvailableArbiter, DualReplica, External]

platformNamespaces:
  - default
  - kube-*
  - openshift-*-infra
  - openshift-cloud-controller-manager*
  - openshift-cluster-csi-drivers
  - openshift-cluster-machine-approver
  - openshift-cluster-node-tuning-operator
  - openshift-cluster-version
  - openshift-dns
  - openshift-etcd
  - openshift-frr-k8s
  - openshift-image-registry
  - openshift-ingress
  - openshift-kube-apiserver
  - openshift-kube-controller-manager
  - openshift-kube-scheduler
  - openshift-machine-api
  - openshift-machine-config-operator
  - openshift-marketplace
  - openshift-monitoring
  - openshift-multus
  - openshift-network-node-identity
  - openshift-network-operator
  - openshift-operator-lifecycle-manager
  - openshift-ovn-kubernetes

operands:
  - workloads: [openshift-frr-k8s/*, "*/frr-k8s*", "*/speaker"]
    operators: [metallb-operator]
  - workloads: ["*/*.csi.ceph.com-*"]
    operators: [cephcsi-operator, ocs-operator, odf-operator]
  - workloads: ["*/rook-ceph-*", "*/csi-rbdplugin*", "*/csi-cephfsplugin*", "*/csi-nfsplugin*"]
    operators: [rook-ceph-operator, rook-ceph, ocs-operator, odf-operator]
  - workloads: ["*/linuxptp-daemon"]
    operators: [ptp-operator]
  - workloads: [openshift-cluster-csi-drivers/aws-efs-*]
    operators: [aws-efs-csi-driver-operator]
  - workloads: [openshift-cluster-csi-drivers/gcp-filestore-*]
    operators: [gcp-filestore-csi-driver-operator]
  - workloads: [openshift-cluster-csi-drivers/secrets-store-*]
    operators: [secrets-store-csi-driver-operator]
  - workloads: [openshift-cluster-csi-drivers/smb-*]
    operators: [smb-csi-driver-operator]

vital:
  kube-apiserver: the API server
  kubelet: the kubelet
  etcd: etcd
  ipsec: the pod network

securePorts:
  kube-controller-manager: 10257
  cloud-controller-manager: 10258
  kube-scheduler: 10259

transient:
  rpc.statd: it takes new random ports at every start
  dig: it is a DNS query in flight
