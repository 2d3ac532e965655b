# Each alert has a section in docs/runbook.md. The daemons must be scraped as job="agentopsd".
#
# A series appears with its first event, which increase() cannot see. So the rules read
# timestamps where there are any, and elsewhere count a new series from zero.
groups:
  - name: agentopsd.workloads
    rules:
      - alert: AgentLoop
        expr: |
          time() - max by (tenant_id, workload, rule, action) (
            agentopsd_breaker_last_trip_timestamp_seconds{rule!~"steps|tokens|dollars|tenant_.+|class_.+"}
          ) < 600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.workload }} of tenant {{ $labels.tenant_id }} is stuck in a loop ({{ $labels.action }})"
          runbook: docs/runbook.md#agentloop

      - alert: AgentLimitReached
        expr: |
          time() - max by (tenant_id, workload, rule, action) (
            agentopsd_breaker_last_trip_timestamp_seconds{rule=~"steps|tokens|dollars|tenant_.+|class_.+"}
          ) < 600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.workload }} of tenant {{ $labels.tenant_id }} reached its limit of {{ $labels.rule }} ({{ $labels.action }})"
          runbook: docs/runbook.md#agentlimitreached

      - alert: AgentBudgetNearlySpent
        expr: max by (tenant_id, period) (agentopsd_tenant_spend_dollars / agentopsd_tenant_budget_dollars) > 0.8
        labels:
          severity: warning
        annotations:
          summary: "Tenant {{ $labels.tenant_id }} has spent {{ $value | humanizePercentage }} of its budget for the {{ $labels.period }}"
          runbook: docs/runbook.md#agentbudgetnearlyspent

      # A series is new if it was absent at a time when its daemon was scraped, or had yet to start.
      - record: tenant:agent_cost_dollars:increase1h
        expr: |
          sum by (tenant_id) (
            (agent_cumulative_cost_dollars_total unless agent_cumulative_cost_dollars_total offset 1h)
              and on (job, instance) (up offset 1h == 1 or time() - process_start_time_seconds < 3600)
            or increase(agent_cumulative_cost_dollars_total[1h])
          )

      - alert: AgentSpendSpike
        expr: |
          tenant:agent_cost_dollars:increase1h > 10
          unless tenant:agent_cost_dollars:increase1h <= 5 * avg_over_time(tenant:agent_cost_dollars:increase1h[1d] offset 1h)
        labels:
          severity: warning
        annotations:
          summary: 'Tenant {{ $labels.tenant_id }} spent ${{ printf "%.0f" $value }} in an hour, over five times its usual rate'
          runbook: docs/runbook.md#agentspendspike

      - alert: AgentRateLimited
        expr: |
          sum by (tenant_id, provider, model) (
            (agentopsd_rate_limited_total unless agentopsd_rate_limited_total offset 10m)
              and on (job, instance) (up offset 10m == 1 or time() - process_start_time_seconds < 600)
            or increase(agentopsd_rate_limited_total[10m])
          ) >= 10
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.provider }} is answering 429 to tenant {{ $labels.tenant_id }} for {{ $labels.model }}"
          runbook: docs/runbook.md#agentratelimited

  - name: agentopsd.health
    rules:
      - alert: AgentopsdBlindSpot
        expr: time() - max by (workload, host, reason) (agentopsd_blind_spot_last_seen_timestamp_seconds) < 3600
        labels:
          severity: warning
        annotations:
          summary: "Calls from {{ $labels.workload }} to {{ $labels.host }} cannot be read ({{ $labels.reason }})"
          runbook: docs/runbook.md#agentopsdblindspot

      - alert: AgentopsdDroppingData
        expr: time() - agentopsd_last_drop_timestamp_seconds < 600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} dropped data in {{ $labels.stage }} ({{ $labels.reason }})"
          runbook: docs/runbook.md#agentopsddroppingdata

      - alert: AgentopsdStoreDown
        expr: |
          label_replace({__name__=~"agentopsd_(ledger|ledger_clickhouse|quota_redis)_up"}, "store", "$1", "__name__", "agentopsd_(.+)_up") == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot write to {{ $labels.store }}"
          runbook: docs/runbook.md#agentopsdstoredown

      - alert: AgentopsdDown
        expr: up{job="agentopsd"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is down: its node's calls are neither counted nor guarded"
          runbook: docs/runbook.md#agentopsddown

      - alert: AgentopsdAbsent
        expr: absent(up{job="agentopsd"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No agentopsd is being scraped
          runbook: docs/runbook.md#agentopsdabsent
