# An OpenTelemetry Collector (contrib or k8s distribution) that samples whole traces.
#
# Each agentopsd sees one node, so its own sampling (traces.sampling) cannot keep the healthy half of
# a trace that failed on another node. Leave that off, and point every daemon at this Collector.
# Run one replica, or put the load-balancing exporter in front, routing by traceID.
receivers:
  otlp:
    protocols:
      http:
        endpoint: ${env:LISTEN_ADDRESS:-0.0.0.0:4318}

processors:
  memory_limiter:
    check_interval: 1s
    limit_percentage: 80
    spike_limit_percentage: 20
  tail_sampling:
    # Calls are exported as they end. A trace is judged this long after its first span arrives,
    # and later spans share its fate: choose more than your longest conversation.
    decision_wait: ${env:DECISION_WAIT:-15m}
    num_traces: 100000
    decision_cache:
      sampled_cache_size: 200000
    policies:
      - name: failures # Failed calls, failed tools and breaker trips.
        type: status_code
        status_code:
          status_codes: [ERROR]
      - name: large
        type: numeric_attribute
        numeric_attribute:
          key: gen_ai.usage.input_tokens
          min_value: 200000
      - name: the-rest
        type: probabilistic
        probabilistic:
          sampling_percentage: 1

exporters:
  otlp_http:
    endpoint: ${env:BACKEND_ENDPOINT}

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, tail_sampling]
      exporters: [otlp_http]
