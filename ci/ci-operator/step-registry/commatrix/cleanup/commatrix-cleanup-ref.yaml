ref:
  as: commatrix-cleanup
  from: commatrix-tests
  commands: commatrix-cleanup-commands.sh
  # Enough for the pools to roll back, and short enough for an aborted job to still give up its cluster.
  timeout: 20m0s
  grace_period: 2m0s
  # A teardown that failed has already failed commatrix-test.
  best_effort: true
  resources:
    requests:
      cpu: 100m
      memory: 200Mi
  documentation: |-
    Removes the firewall, the pods and the namespace that commatrix-test leaves when it is killed. It belongs before
    the steps that gather, which the firewall may hinder.
