---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: firewallpolicies.commatrix.openshift.io
spec:
  group: commatrix.openshift.io
  names:
    kind: FirewallPolicy
    listKind: FirewallPolicyList
    plural: firewallpolicies
    singular: firewallpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.reconcile
      name: Reconcile
      type: string
    - jsonPath: .status.history[0].number
      name: Revision
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Verified")].status
      name: Verified
      type: string
    - jsonPath: .status.conditions[?(@.type=="Decided")].status
      name: Decided
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: FirewallPolicy says what the nodes of a cluster accept, beside
          what its components need.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is what was decided.
            properties:
              ceiling:
                description: |-
                  Ceiling says what tenants' workloads may open by themselves. Without one, that of the last revision holds, and
                  the first revision takes the ports that they have then.
                properties:
                  allow:
                    items:
                      description: Allowance is the ports that the workloads of some
                        namespaces may open.
                      properties:
                        namespace:
                          description: Namespace is a name, in which * stands for
                            any text.
                          pattern: ^[a-z0-9*-]{1,63}$
                          type: string
                        ports:
                          description: Ports are such as tcp/8080 or udp/7000-7100.
                          items:
                            pattern: ^[A-Za-z0-9+-]+(/[0-9]{1,5}(-[0-9]{1,5})?)?$
                            type: string
                          type: array
                      required:
                      - namespace
                      - ports
                      type: object
                    type: array
                type: object
              forRelease:
                description: ForRelease also opens what the documented matrix adds
                  by this release.
                pattern: ^v?[0-9]+\.[0-9]+
                type: string
              groups:
                description: Groups gives groups of nodes a mode of their own, or
                  makes new ones.
                items:
                  description: Group is nodes that get the same rules.
                  properties:
                    mode:
                      description: Mode takes the place of the policy's.
                      enum:
                      - enforce
                      - audit
                      type: string
                    name:
                      pattern: ^[a-z0-9][a-z0-9._-]{0,252}$
                      type: string
                    nodeSelector:
                      description: |-
                        NodeSelector, as in "zone=east,gpu", takes the nodes that it matches out of their pools and into this group.
                        Several, with semicolons between them, add up.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              guardNAT:
                description: GuardNAT also closes the node ports and hostPorts that
                  have no row.
                type: boolean
              logRate:
                description: LogRate is how often the rules log a drop. The default
                  is 1/minute.
                pattern: ^[1-9][0-9]{0,5}/(second|minute|hour|day)$
                type: string
              matrix:
                description: Matrix is the text of a matrix file, whose rows take
                  the place of the derived ones.
                type: string
              mode:
                description: Mode is that of every group that has none of its own.
                  The default is enforce.
                enum:
                - enforce
                - audit
                type: string
              reconcile:
                description: Reconcile is Automatic if the controller is to bring
                  changes to the nodes. By default it only watches.
                enum:
                - Manual
                - Automatic
                type: string
              restrictSources:
                description: RestrictSources admits each port only from the sources
                  that its row states.
                type: boolean
              rollout:
                description: Rollout says how rules reach the nodes.
                properties:
                  confirmWithin:
                    description: ConfirmWithin is how long a node keeps rules that
                      are not confirmed. The default is 90s, and the least 10s.
                    pattern: ^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$
                    type: string
                  persistWith:
                    description: PersistWith is how the rules outlive a reboot. The
                      default, auto, is machineconfig on OpenShift and else systemd.
                    enum:
                    - auto
                    - machineconfig
                    - systemd
                    type: string
                  stallAfter:
                    description: StallAfter is how long OpenShift's pools may make
                      no progress. The default is 20m.
                    pattern: ^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$
                    type: string
                  watchFor:
                    description: WatchFor is how long real traffic is watched before
                      rules are confirmed. The default is 30s.
                    pattern: ^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$
                    type: string
                type: object
              rows:
                description: |-
                  Rows allow and deny ports. The first match decides: denies that have sources or interfaces, allows, other denies,
                  and then what was derived from the cluster.
                items:
                  description: |-
                    Row allows or denies a port, a range of ports, or a protocol that has none. It holds on the nodes that match all of
                    Group, Role and NodeSelector.
                  properties:
                    action:
                      description: Action is allow by default.
                      enum:
                      - allow
                      - deny
                      type: string
                    expires:
                      description: |-
                        Expires is the last day on which the row holds, in UTC, or the time at which it ends. After that an allow counts
                        as denied, unless another row allows the same, and a deny is lifted.
                      pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}(T.+)?$
                      type: string
                    file:
                      description: File names the file of custom entries that brought
                        the row. A later file of that name replaces it.
                      type: string
                    group:
                      description: Group is a pool or a custom group.
                      type: string
                    interfaces:
                      description: Interfaces are those by which the packets come
                        in. Without one, the row is for all.
                      items:
                        pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,14}$
                        type: string
                      type: array
                    nodeSelector:
                      description: NodeSelector is a label selector, as in "zone=east,gpu".
                      type: string
                    optional:
                      description: Optional says that the cluster works without the
                        port.
                      type: boolean
                    owner:
                      description: Owner is who serves the port, as a matrix shows
                        it.
                      properties:
                        container:
                          type: string
                        namespace:
                          type: string
                        operator:
                          type: string
                        pod:
                          type: string
                        service:
                          type: string
                      type: object
                    port:
                      anyOf:
                      - type: integer
                      - type: string
                      description: Port is a number, or a range such as 8000-8100.
                      pattern: ^[0-9]{1,5}(-[0-9]{1,5})?$
                      x-kubernetes-int-or-string: true
                    protocol:
                      anyOf:
                      - type: integer
                      - type: string
                      description: Protocol is an IP protocol's name or number, such
                        as TCP, VRRP or 89.
                      pattern: ^[A-Za-z0-9/+-]{1,20}$
                      x-kubernetes-int-or-string: true
                    reason:
                      description: Reason says why, to whoever reads the policy.
                      type: string
                    role:
                      description: Role follows the nodes that have it into whichever
                        group they are. Any node that is not a master is a worker.
                      type: string
                    sources:
                      description: Sources are addresses, networks, groups, or the
                        words cluster, local and any. Without one, the row is for
                        anyone.
                      items:
                        pattern: ^[A-Za-z0-9:][A-Za-z0-9._:/-]*$
                        type: string
                      type: array
                  required:
                  - protocol
                  type: object
                  x-kubernetes-validations:
                  - message: TCP, UDP and SCTP need a port, and no other protocol
                      takes one
                    rule: 'has(self.port) == (type(self.protocol) == int ? self.protocol
                      in [6, 17, 132] : self.protocol in [''TCP'', ''UDP'', ''SCTP'',
                      ''tcp'', ''udp'', ''sctp''])'
                  - message: a port is from 1 to 65535
                    rule: 'has(self.port) && type(self.port) == int ? self.port >
                      0 && self.port < 65536 : true'
                maxItems: 5000
                type: array
            type: object
          status:
            description: Status is what was applied, and what the controller has seen.
              Without a controller it has only History.
            properties:
              attempts:
                description: Attempts counts the controller's rollouts that began
                  since one last succeeded.
                format: int32
                type: integer
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              driftedNodes:
                description: DriftedNodes have other rules than the policy's, in their
                  kernels or in their boot files.
                items:
                  type: string
                type: array
              groups:
                items:
                  description: GroupStatus is the firewall of a group of nodes.
                  properties:
                    mode:
                      description: Mode says whether rules drop packets, or only record
                        those that they would drop.
                      enum:
                      - enforce
                      - audit
                      type: string
                    name:
                      type: string
                    nodes:
                      description: Nodes counts its nodes, and Verified those that
                        hold the policy's rules.
                      format: int32
                      type: integer
                    revision:
                      description: Revision is the oldest that any of its nodes has.
                        It is 0 if one has none, or could not be read.
                      format: int64
                      type: integer
                    verified:
                      format: int32
                      type: integer
                  required:
                  - mode
                  - name
                  - nodes
                  - revision
                  - verified
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              history:
                description: History holds the revisions that were applied, the newest
                  first.
                items:
                  description: Revision is a spec that was applied.
                  properties:
                    author:
                      description: Author is the user who applied it, as the API server
                        knows them.
                      type: string
                    note:
                      description: Note says how it came about, where that was not
                        by an ordinary apply.
                      type: string
                    number:
                      format: int64
                      type: integer
                    removed:
                      type: boolean
                    rolledBack:
                      description: RolledBack holds the allows that a rollback took
                        away, which count as denied.
                      x-kubernetes-preserve-unknown-fields: true
                    spec:
                      description: Spec was valid when it was applied.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    staged:
                      description: |-
                        Staged is set while somebody has applied it to some nodes alone, and Removed once they have taken the rules off.
                        The controller then changes nothing.
                      type: boolean
                    time:
                      format: date-time
                      type: string
                  required:
                  - author
                  - number
                  - spec
                  - time
                  type: object
                type: array
              lastVerified:
                description: LastVerified is when every node was last seen to hold
                  the policy's rules.
                format: date-time
                type: string
              nodesWithoutRules:
                description: NodesWithoutRules accept everything.
                items:
                  type: string
                type: array
              unapplied:
                description: Unapplied holds the ports that the policy opens, and
                  that the rules on some node do not.
                items:
                  description: Port is a port of some groups, with who asks for it.
                  properties:
                    groups:
                      items:
                        type: string
                      type: array
                    notEnforceable:
                      description: NotEnforceable is set for a port that is reachable
                        whatever the rules say.
                      type: boolean
                    owner:
                      description: Owner is who serves a port.
                      properties:
                        container:
                          type: string
                        namespace:
                          type: string
                        operator:
                          type: string
                        pod:
                          type: string
                        service:
                          type: string
                      type: object
                    port:
                      description: Port is such as tcp/8080.
                      type: string
                  required:
                  - port
                  type: object
                type: array
              uncheckedNodes:
                description: UncheckedNodes could not be read.
                items:
                  type: string
                type: array
              waiting:
                description: Waiting holds the tenants' ports that exceed the ceiling.
                items:
                  description: Port is a port of some groups, with who asks for it.
                  properties:
                    groups:
                      items:
                        type: string
                      type: array
                    notEnforceable:
                      description: NotEnforceable is set for a port that is reachable
                        whatever the rules say.
                      type: boolean
                    owner:
                      description: Owner is who serves a port.
                      properties:
                        container:
                          type: string
                        namespace:
                          type: string
                        operator:
                          type: string
                        pod:
                          type: string
                        service:
                          type: string
                      type: object
                    port:
                      description: Port is such as tcp/8080.
                      type: string
                  required:
                  - port
                  type: object
                type: array
            type: object
        type: object
        x-kubernetes-validations:
        - message: a cluster has one FirewallPolicy, which is named cluster
          rule: self.metadata.name == 'cluster'
    served: true
    storage: true
    subresources:
      status: {}
