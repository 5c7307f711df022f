chain:
  as: commatrix-ipi-post
  steps:
  - ref: commatrix-cleanup
  - chain: gather-network
  - chain: gather-core-dump
  - chain: ipi-deprovision
  documentation: |-
    Removes what commatrix-test has left on a cluster in a cloud, and then gathers from it and destroys it.
