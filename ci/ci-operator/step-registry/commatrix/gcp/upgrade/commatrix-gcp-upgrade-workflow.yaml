workflow:
  as: commatrix-gcp-upgrade
  steps:
    allow_best_effort_post_steps: true
    pre:
    - chain: ipi-conf-gcp
    - ref: ovn-conf
    - chain: ipi-install-stableinitial
    test:
    - ref: commatrix-test
    post:
    - chain: commatrix-ipi-post
    dependencies:
      OPENSHIFT_INSTALL_RELEASE_IMAGE_OVERRIDE: release:initial
    env:
      COMMATRIX_SUITE: firewall,upgrade
  documentation: |-
    Installs the release "initial" on several nodes on GCP.
    Upgrades it under the firewall of its communication matrix, and then checks the new release under the same rules.
    The job must set COMMATRIX_UPGRADE_RELEASE.
