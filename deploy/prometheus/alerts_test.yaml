rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: the first trip of a new series fires, and resolves
    interval: 1m
    input_series:
      - series: agentopsd_breaker_last_trip_timestamp_seconds{tenant_id="acme", workload="chat", rule="cycle", action="cut"}
        values: _x20 1190x20
      - series: agentopsd_breaker_last_trip_timestamp_seconds{tenant_id="acme", workload="chat", rule="tenant_dollars_per_day", action="alert"}
        values: _x20 1190x20
    alert_rule_test:
      - {alertname: AgentLoop, eval_time: 19m}
      - alertname: AgentLoop
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, tenant_id: acme, workload: chat, rule: cycle, action: cut}
            exp_annotations:
              summary: chat of tenant acme is stuck in a loop (cut)
              runbook: docs/runbook.md#agentloop
      - alertname: AgentLimitReached
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, tenant_id: acme, workload: chat, rule: tenant_dollars_per_day, action: alert}
            exp_annotations:
              summary: chat of tenant acme reached its limit of tenant_dollars_per_day (alert)
              runbook: docs/runbook.md#agentlimitreached
      - {alertname: AgentLoop, eval_time: 31m}
      - {alertname: AgentLimitReached, eval_time: 31m}

  - name: a budget that nodes share is counted once
    interval: 1m
    input_series:
      - {series: 'agentopsd_tenant_budget_dollars{instance="a", tenant_id="acme", period="day"}', values: 100x1}
      - {series: 'agentopsd_tenant_budget_dollars{instance="b", tenant_id="acme", period="day"}', values: 100x1}
      - {series: 'agentopsd_tenant_spend_dollars{instance="a", tenant_id="acme", period="day"}', values: 70 90}
      - {series: 'agentopsd_tenant_spend_dollars{instance="b", tenant_id="acme", period="day"}', values: 70 89}
    alert_rule_test:
      - {alertname: AgentBudgetNearlySpent, eval_time: 0m}
      - alertname: AgentBudgetNearlySpent
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, tenant_id: acme, period: day}
            exp_annotations:
              summary: Tenant acme has spent 90% of its budget for the day
              runbook: docs/runbook.md#agentbudgetnearlyspent

  - name: a burst of spend fires, and steady spend does not
    interval: 1m
    input_series:
      - {series: 'up{job="agentopsd", instance="a"}', values: 1x400}
      - {series: 'agent_cumulative_cost_dollars_total{job="agentopsd", instance="a", tenant_id="steady"}', values: 0+1x400}
      - {series: 'agent_cumulative_cost_dollars_total{job="agentopsd", instance="a", tenant_id="small"}', values: _x300 2x100}
      - {series: 'agent_cumulative_cost_dollars_total{job="agentopsd", instance="a", tenant_id="burst"}', values: _x300 50x100}
    alert_rule_test:
      - {alertname: AgentSpendSpike, eval_time: 299m}
      - alertname: AgentSpendSpike
        eval_time: 300m
        exp_alerts:
          - exp_labels: {severity: warning, tenant_id: burst}
            exp_annotations:
              summary: Tenant burst spent $50 in an hour, over five times its usual rate
              runbook: docs/runbook.md#agentspendspike
      - {alertname: AgentSpendSpike, eval_time: 361m}

  - name: old totals are not news to a Prometheus that has just started
    interval: 1m
    input_series:
      - {series: 'up{job="agentopsd", instance="a"}', values: 1x5}
      - {series: 'process_start_time_seconds{job="agentopsd", instance="a"}', values: -86400x5}
      - {series: 'agent_cumulative_cost_dollars_total{job="agentopsd", instance="a", tenant_id="acme"}', values: 9000x5}
      - {series: 'agentopsd_rate_limited_total{job="agentopsd", instance="a", tenant_id="acme"}', values: 9000x5}
    alert_rule_test:
      - {alertname: AgentSpendSpike, eval_time: 5m}
      - {alertname: AgentRateLimited, eval_time: 5m}

  - name: 429s fire from a new daemon's first scrape, and later on the same series
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="agentopsd", instance="a"}', values: 0x40}
      - series: agentopsd_rate_limited_total{job="agentopsd", instance="a", tenant_id="acme", provider="openai", model="gpt-4o"}
        values: 12x19 14x14 40x5
    alert_rule_test:
      - alertname: AgentRateLimited
        eval_time: 0m
        exp_alerts: &limited
          - exp_labels: {severity: warning, tenant_id: acme, provider: openai, model: gpt-4o}
            exp_annotations:
              summary: openai is answering 429 to tenant acme for gpt-4o
              runbook: docs/runbook.md#agentratelimited
      - {alertname: AgentRateLimited, eval_time: 25m}
      - {alertname: AgentRateLimited, eval_time: 35m, exp_alerts: *limited}

  - name: the first blind spot and the first drop fire
    interval: 1m
    input_series:
      - series: agentopsd_blind_spot_last_seen_timestamp_seconds{workload="jvm", host="api.openai.com", reason="no_tls_library"}
        values: _ 60x70
      - series: agentopsd_last_drop_timestamp_seconds{instance="a", stage="capture", reason="ring_full"}
        values: _ 60x70
    alert_rule_test:
      - alertname: AgentopsdBlindSpot
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, workload: jvm, host: api.openai.com, reason: no_tls_library}
            exp_annotations:
              summary: Calls from jvm to api.openai.com cannot be read (no_tls_library)
              runbook: docs/runbook.md#agentopsdblindspot
      - alertname: AgentopsdDroppingData
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, stage: capture, reason: ring_full}
            exp_annotations:
              summary: a dropped data in capture (ring_full)
              runbook: docs/runbook.md#agentopsddroppingdata
      - {alertname: AgentopsdDroppingData, eval_time: 12m}
      - {alertname: AgentopsdBlindSpot, eval_time: 62m}

  - name: a store that stays down fires
    interval: 1m
    input_series:
      - {series: 'agentopsd_ledger_up{instance="a"}', values: 0 0 1x8}
      - {series: 'agentopsd_quota_redis_up{instance="a"}', values: 0x10}
    alert_rule_test:
      - alertname: AgentopsdStoreDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, store: quota_redis}
            exp_annotations:
              summary: a cannot write to quota_redis
              runbook: docs/runbook.md#agentopsdstoredown

  - name: a dead daemon fires, a restart does not, and so does the loss of every target
    interval: 1m
    input_series:
      - {series: 'up{job="agentopsd", instance="dead"}', values: 0x9 stale}
      - {series: 'up{job="agentopsd", instance="restarted"}', values: 1 1 1 1 0 0 1 1 1 1 stale}
    alert_rule_test:
      - alertname: AgentopsdDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: agentopsd, instance: dead}
            exp_annotations:
              summary: "dead is down: its node's calls are neither counted nor guarded"
              runbook: docs/runbook.md#agentopsddown
      - {alertname: AgentopsdAbsent, eval_time: 9m}
      - alertname: AgentopsdAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: agentopsd}
            exp_annotations:
              summary: No agentopsd is being scraped
              runbook: docs/runbook.md#agentopsdabsent
