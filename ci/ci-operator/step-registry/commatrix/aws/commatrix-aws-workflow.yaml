workflow:
  as: commatrix-aws
  steps:
    allow_best_effort_post_steps: true
    pre:
    - chain: ipi-conf-aws
    - ref: ovn-conf
    - chain: ipi-install
    test:
    - ref: commatrix-test
    post:
    - chain: commatrix-ipi-post
  documentation: |-
    Installs several nodes on AWS.
    Checks the communication matrix, and runs openshift-tests under it as a firewall.
