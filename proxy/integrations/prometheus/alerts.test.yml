# For `promtool test rules`. Each alert is silent at first, and fires later.
rule_files:
  - alerts.yml

tests:
  - interval: 1m
    input_series:
      - series: up{job="outwarden",instance="a"}
        values: 1x20 0x20
    alert_rule_test:
      - { alertname: OutwardenDown, eval_time: 20m }
      - alertname: OutwardenDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, job: outwarden }
            exp_annotations:
              summary: Outwarden does not answer, so agents behind it cannot send.
              description: Start it, and read its log for the cause.

  - interval: 1m
    input_series:
      - series: outwarden_rules_last_reload_successful{instance="a"}
        values: 1x20 0x20
    alert_rule_test:
      - { alertname: OutwardenRuleFileBroken, eval_time: 20m }
      - alertname: OutwardenRuleFileBroken
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: The rule file is broken, and older rules are in force.
              description: Run outwarden doctor to see the mistake.

  - interval: 1m
    input_series:
      - series: outwarden_journal_failing{instance="a"}
        values: 0x20 1x20
    alert_rule_test:
      - { alertname: OutwardenJournalFailing, eval_time: 20m }
      - alertname: OutwardenJournalFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: The journal cannot be written, so a restart would forget locks.
              description: Make room on the state folder's disk.

  - interval: 1m
    input_series:
      - series: outwarden_store_lost{instance="a"}
        values: 0x20 1x20
    alert_rule_test:
      - { alertname: OutwardenStoreLost, eval_time: 20m }
      - alertname: OutwardenStoreLost
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: The shared store is lost, so this host shares no locks or halts.
              description: Run outwarden doctor to see the cause.

  - interval: 1m
    input_series:
      - series: outwarden_audit_failures_total{instance="a"}
        values: 0x25 1x15
    alert_rule_test:
      - { alertname: OutwardenAuditLogFailing, eval_time: 20m }
      - alertname: OutwardenAuditLogFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: The audit log cannot be written, so traffic goes unrecorded.
              description: Make room on the state folder's disk.

  - interval: 1m
    input_series:
      - series: outwarden_tls_handshake_failures_total{instance="a"}
        values: 0x20 1+1x20
    alert_rule_test:
      - { alertname: OutwardenCertificateRejected, eval_time: 20m }
      - alertname: OutwardenCertificateRejected
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: An agent keeps failing TLS, most likely for want of Outwarden's CA.
              description: Run outwarden doctor to see which.

  - interval: 1m
    input_series:
      - series: outwarden_failures_total{instance="a",upstream="slack",cause="upstream"}
        values: 1x20 2+1x20
    alert_rule_test:
      - { alertname: OutwardenUpstreamFailing, eval_time: 20m }
      - alertname: OutwardenUpstreamFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, upstream: slack }
            exp_annotations:
              summary: An upstream cannot be reached, or does not answer.
              description: Check the network and the upstream's url.

  - interval: 1m
    input_series:
      - series: outwarden_outcomes_total{instance="a",agent="lead",upstream="slack",kind="send",outcome="unknown"}
        values: _x25 1x15
    alert_rule_test:
      - { alertname: OutwardenOutcomeUnknown, eval_time: 20m }
      - alertname: OutwardenOutcomeUnknown
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, agent: lead, upstream: slack }
            exp_annotations:
              summary: A message may or may not have arrived.
              description: Find it in outwarden log, and look in its chat.

  - interval: 1m
    input_series:
      - series: outwarden_decisions_total{instance="a",agent="lead",rule="pii.ssn",action="redact"}
        values: _x25 1x15
      - series: outwarden_decisions_total{instance="a",agent="lead",rule="pii.iban",action="flag"}
        values: 0+1x40
    alert_rule_test:
      - { alertname: OutwardenLeakStopped, eval_time: 20m }
      - alertname: OutwardenLeakStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, agent: lead, rule: pii.ssn }
            exp_annotations:
              summary: An agent tried to send personal data or a secret.
              description: See outwarden log --rule pii.

  - interval: 1m
    input_series:
      - series: outwarden_decisions_total{instance="a",agent="lead",rule="duplicate",action="drop"}
        values: 0+1x20 25+5x20
    alert_rule_test:
      - { alertname: OutwardenAgentKeepsBeingStopped, eval_time: 20m }
      - alertname: OutwardenAgentKeepsBeingStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, agent: lead, rule: duplicate }
            exp_annotations:
              summary: One rule keeps stopping an agent, which may be in a loop.
              description: See outwarden log --blocked, then mend the rule or halt the agent.

  - interval: 1m
    input_series:
      - series: outwarden_pending_approvals{instance="a"}
        values: 0x20 1x20
    alert_rule_test:
      - { alertname: OutwardenApprovalWaiting, eval_time: 20m }
      - alertname: OutwardenApprovalWaiting
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: info, instance: a }
            exp_annotations:
              summary: A message or a tool call waits for approval.
              description: See outwarden approvals. No answer in time is a denial.

  - interval: 1m
    input_series:
      - series: outwarden_halts{instance="a"}
        values: 1x90
    alert_rule_test:
      - { alertname: OutwardenStillHalted, eval_time: 20m }
      - alertname: OutwardenStillHalted
        eval_time: 70m
        exp_alerts:
          - exp_labels: { severity: info, instance: a }
            exp_annotations:
              summary: A halt has been in force for an hour.
              description: Lift it with outwarden resume, if it was forgotten.

  - interval: 1m
    input_series:
      - series: outwarden_alerts_total{instance="a",kind="health",result="failed"}
        values: 0x20 1x20
    alert_rule_test:
      - { alertname: OutwardenCannotTellOperator, eval_time: 20m }
      - alertname: OutwardenCannotTellOperator
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: An alert did not reach the operator's chat.
              description: See outwarden doctor, and check the token and the chat in operator.notify.
