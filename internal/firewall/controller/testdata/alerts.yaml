# For "promtool test rules". Each alert is quiet until its time has passed, and then fires for the one series that is bad.
rule_files: [rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'commatrix_nodes_without_rules{group="worker"}', values: 1x200}
      - {series: 'commatrix_nodes_without_rules{group="fine"}', values: 0x200}
    alert_rule_test:
      - {alertname: CommatrixNodesWithoutRules, eval_time: 14m}
      - alertname: CommatrixNodesWithoutRules
        eval_time: 16m
        exp_alerts:
          - exp_labels: {group: worker, severity: critical}
            exp_annotations:
              summary: >-
                Nodes of worker accept everything. Run "oc commatrix firewall status".
  - interval: 1m
    input_series:
      - {series: 'commatrix_drifted_nodes{group="worker"}', values: 1x200}
      - {series: 'commatrix_drifted_nodes{group="fine"}', values: 0x200}
    alert_rule_test:
      - {alertname: CommatrixRulesDrifted, eval_time: 14m}
      - alertname: CommatrixRulesDrifted
        eval_time: 16m
        exp_alerts:
          - exp_labels: {group: worker, severity: warning}
            exp_annotations:
              summary: >-
                Nodes of worker have other rules than the policy's. Run "oc commatrix firewall status".
  - interval: 1m
    input_series:
      - {series: 'commatrix_unchecked_nodes{group="worker"}', values: 1x200}
      - {series: 'commatrix_unchecked_nodes{group="fine"}', values: 0x200}
    alert_rule_test:
      - {alertname: CommatrixNodesUnchecked, eval_time: 59m}
      - alertname: CommatrixNodesUnchecked
        eval_time: 61m
        exp_alerts:
          - exp_labels: {group: worker, severity: warning}
            exp_annotations:
              summary: >-
                Nodes of worker cannot be read. Run "oc commatrix firewall status".
  - interval: 1m
    input_series:
      - {series: 'commatrix_needed_packets_dropped{group="worker",port="udp/514"}', values: 1x200}
      - {series: 'commatrix_needed_packets_dropped{group="fine",port="fine"}', values: 0x200}
    alert_rule_test:
      - {alertname: CommatrixNeededTrafficDropped, eval_time: 4m}
      - alertname: CommatrixNeededTrafficDropped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {group: worker, port: udp/514, severity: warning}
            exp_annotations:
              summary: >-
                udp/514 on worker has a receiver that loses traffic, or would. Run "oc commatrix firewall drops".
  - interval: 1m
    input_series:
      - {series: 'commatrix_waiting_ports{state="closed"}', values: 1x200}
      - {series: 'commatrix_waiting_ports{state="fine"}', values: 0x200}
    alert_rule_test:
      - {alertname: CommatrixPortsWait, eval_time: 14m}
      - alertname: CommatrixPortsWait
        eval_time: 16m
        exp_alerts:
          - exp_labels: {state: closed, severity: info}
            exp_annotations:
              summary: >-
                Tenants' ports exceed the ceiling. Run "oc describe firewallpolicy cluster".
  - interval: 1m
    input_series:
      - {series: 'commatrix_rollout_halted{}', values: 1x200}
    alert_rule_test:
      - {alertname: CommatrixRolloutHalted, eval_time: 0m}
      - alertname: CommatrixRolloutHalted
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: >-
                A rollout has failed, and no more are made. Run "oc describe firewallpolicy cluster".
  - interval: 1m
    input_series:
      - {series: 'commatrix_last_verification_timestamp_seconds{}', values: 0x200}
    alert_rule_test:
      - {alertname: CommatrixNotVerifying, eval_time: 90m}
      - alertname: CommatrixNotVerifying
        eval_time: 92m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: >-
                Nobody holds the nodes against a policy. See the controller's log.
