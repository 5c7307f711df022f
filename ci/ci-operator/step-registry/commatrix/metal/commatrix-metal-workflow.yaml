workflow:
  as: commatrix-metal
  steps:
    allow_best_effort_post_steps: true
    pre:
    - chain: baremetalds-ofcir-pre
    test:
    - ref: commatrix-test
    post:
    - ref: commatrix-cleanup
    - chain: baremetalds-ofcir-post
    env:
      DEVSCRIPTS_CONFIG: |
        IP_STACK=v4
        NETWORK_TYPE=OVNKubernetes
  documentation: |-
    Installs several nodes on bare metal, as dev-scripts emulates it.
    Checks the communication matrix, and runs openshift-tests under it as a firewall.
