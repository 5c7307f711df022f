apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: commatrix-controller
  namespace: commatrix-controller
spec:
  groups:
    - name: commatrix
      rules:
        - alert: CommatrixNodesWithoutRules
          expr: max by (group) (commatrix_nodes_without_rules) > 0
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: >-
              Nodes of {{ $labels.group }} accept everything. Run "oc commatrix firewall status".
        - alert: CommatrixRulesDrifted
          expr: max by (group) (commatrix_drifted_nodes) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: >-
              Nodes of {{ $labels.group }} have other rules than the policy's. Run "oc commatrix firewall status".
        - alert: CommatrixNodesUnchecked
          expr: max by (group) (commatrix_unchecked_nodes) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: >-
              Nodes of {{ $labels.group }} cannot be read. Run "oc commatrix firewall status".
        - alert: CommatrixNeededTrafficDropped
          expr: max by (group, port) (commatrix_needed_packets_dropped) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.port }} on {{ $labels.group }} has a receiver that loses traffic, or would.
              Run "oc commatrix firewall drops".
        - alert: CommatrixPortsWait
          expr: max by (state) (commatrix_waiting_ports) > 0
          for: 15m
          labels: {severity: info}
          annotations:
            summary: >-
              Tenants' ports exceed the ceiling. Run "oc describe firewallpolicy cluster".
        - alert: CommatrixRolloutHalted
          expr: max(commatrix_rollout_halted) > 0
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: >-
              A rollout has failed, and no more are made. Run "oc describe firewallpolicy cluster".
        - alert: CommatrixNotVerifying
          expr: >-
            time() - max(commatrix_last_verification_timestamp_seconds) > 3600
            or absent(commatrix_last_verification_timestamp_seconds)
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: >-
              Nobody holds the nodes against a policy. See the controller's log.
