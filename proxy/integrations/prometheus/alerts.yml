# A labelled counter first appears with the value 1, which `increase` cannot see. Alerts on a single
# event therefore also take a series that is new.
groups:
  - name: outwarden
    rules:
      - alert: OutwardenDown
        expr: up{job="outwarden"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Outwarden does not answer, so agents behind it cannot send.
          description: Start it, and read its log for the cause.

      - alert: OutwardenRuleFileBroken
        expr: outwarden_rules_last_reload_successful == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The rule file is broken, and older rules are in force.
          description: Run outwarden doctor to see the mistake.

      - alert: OutwardenJournalFailing
        expr: outwarden_journal_failing == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The journal cannot be written, so a restart would forget locks.
          description: Make room on the state folder's disk.

      - alert: OutwardenStoreLost
        expr: outwarden_store_lost == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The shared store is lost, so this host shares no locks or halts.
          description: Run outwarden doctor to see the cause.

      - alert: OutwardenAuditLogFailing
        expr: increase(outwarden_audit_failures_total[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: The audit log cannot be written, so traffic goes unrecorded.
          description: Make room on the state folder's disk.

      - alert: OutwardenCertificateRejected
        expr: increase(outwarden_tls_handshake_failures_total[10m]) > 3
        labels: { severity: warning }
        annotations:
          summary: An agent keeps failing TLS, most likely for want of Outwarden's CA.
          description: Run outwarden doctor to see which.

      - alert: OutwardenUpstreamFailing
        expr: sum by (instance, upstream) (increase(outwarden_failures_total{cause="upstream"}[10m])) > 3
        labels: { severity: warning }
        annotations:
          summary: An upstream cannot be reached, or does not answer.
          description: Check the network and the upstream's url.

      - alert: OutwardenOutcomeUnknown
        expr: |
          sum by (instance, agent, upstream) (
            increase(outwarden_outcomes_total{kind="send",outcome="unknown"}[10m]) > 0
            or (outwarden_outcomes_total{kind="send",outcome="unknown"} unless outwarden_outcomes_total{kind="send",outcome="unknown"} offset 10m)
          ) > 0
        labels: { severity: warning }
        annotations:
          summary: A message may or may not have arrived.
          description: Find it in outwarden log, and look in its chat.

      - alert: OutwardenLeakStopped
        expr: |
          sum by (instance, agent, rule) (
            increase(outwarden_decisions_total{rule=~"pii.+",action=~"block|redact"}[10m]) > 0
            or (outwarden_decisions_total{rule=~"pii.+",action=~"block|redact"} unless outwarden_decisions_total{rule=~"pii.+",action=~"block|redact"} offset 10m)
          ) > 0
        labels: { severity: warning }
        annotations:
          summary: An agent tried to send personal data or a secret.
          description: See outwarden log --rule pii.

      - alert: OutwardenAgentKeepsBeingStopped
        expr: sum by (instance, agent, rule) (increase(outwarden_decisions_total{action=~"block|drop",rule!="halt"}[10m])) > 20
        labels: { severity: warning }
        annotations:
          summary: One rule keeps stopping an agent, which may be in a loop.
          description: See outwarden log --blocked, then mend the rule or halt the agent.

      - alert: OutwardenApprovalWaiting
        expr: outwarden_pending_approvals > 0
        labels: { severity: info }
        annotations:
          summary: A message or a tool call waits for approval.
          description: See outwarden approvals. No answer in time is a denial.

      - alert: OutwardenStillHalted
        expr: outwarden_halts > 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: A halt has been in force for an hour.
          description: Lift it with outwarden resume, if it was forgotten.

      - alert: OutwardenCannotTellOperator
        expr: sum by (instance) (increase(outwarden_alerts_total{result="failed"}[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: An alert did not reach the operator's chat.
          description: See outwarden doctor, and check the token and the chat in operator.notify.
