workflow:
  as: commatrix-gcp
  steps:
    allow_best_effort_post_steps: true
    pre:
    - chain: ipi-conf-gcp
    - ref: ovn-conf
    - chain: ipi-install
    test:
    - ref: commatrix-test
    post:
    - chain: commatrix-ipi-post
  documentation: |-
    Installs several nodes on GCP.
    Checks the communication matrix, and runs openshift-tests under it as a firewall.
