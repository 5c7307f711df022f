workflow:
  as: commatrix-metal-upgrade
  steps:
    allow_best_effort_post_steps: true
    pre:
    - chain: baremetalds-ofcir-pre
    test:
    - ref: commatrix-test
    post:
    - ref: commatrix-cleanup
    - chain: baremetalds-ofcir-post
    dependencies:
      OPENSHIFT_INSTALL_RELEASE_IMAGE: release:initial
    env:
      COMMATRIX_SUITE: firewall,upgrade
      DEVSCRIPTS_CONFIG: |
        IP_STACK=v4
        NETWORK_TYPE=OVNKubernetes
        MASTER_DISK=60
        WORKER_DISK=60
  documentation: |-
    Installs the release "initial" on several nodes on bare metal, as dev-scripts emulates it.
    Upgrades it under the firewall of its communication matrix, and then checks the new release under the same rules.
    The job must set COMMATRIX_UPGRADE_RELEASE.
