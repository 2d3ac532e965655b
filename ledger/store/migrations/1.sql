-- Times are microseconds since 1970 UTC. Money is in billionths of a US dollar.

-- One row. Calls up to `shipped` are in ClickHouse; those up to `claimed` may be.
CREATE TABLE ledger (
    id      TEXT    NOT NULL,
    shipped INTEGER NOT NULL DEFAULT 0,
    claimed INTEGER NOT NULL DEFAULT 0
);
INSERT INTO ledger (id) VALUES (lower(hex(randomblob(16))));

CREATE TABLE calls (
    id                    INTEGER PRIMARY KEY AUTOINCREMENT,
    time_us               INTEGER NOT NULL,
    latency_us            INTEGER NOT NULL,
    trace_id              TEXT    NOT NULL,
    span_id               TEXT    NOT NULL,
    conversation          TEXT    NOT NULL,
    step                  INTEGER NOT NULL,
    tenant                TEXT    NOT NULL,
    cost_center           TEXT    NOT NULL,
    agent                 TEXT    NOT NULL,
    workload              TEXT    NOT NULL,
    namespace             TEXT    NOT NULL,
    criticality           TEXT    NOT NULL,
    provider              TEXT    NOT NULL,
    model                 TEXT    NOT NULL,
    operation             TEXT    NOT NULL,
    input_tokens          INTEGER NOT NULL,
    output_tokens         INTEGER NOT NULL,
    cache_read_tokens     INTEGER NOT NULL,
    cache_write_tokens    INTEGER NOT NULL,
    cache_write_1h_tokens INTEGER NOT NULL,
    reasoning_tokens      INTEGER NOT NULL,
    usage_source          TEXT    NOT NULL,
    priced                INTEGER NOT NULL,
    cost_nanousd          INTEGER NOT NULL,
    cache_savings_nanousd INTEGER NOT NULL,
    http_status           INTEGER NOT NULL,
    outcome               TEXT    NOT NULL
);
CREATE INDEX calls_by_time ON calls (time_us);
CREATE INDEX calls_by_conversation ON calls (conversation);

CREATE TABLE tools (
    id           INTEGER PRIMARY KEY,
    time_us      INTEGER NOT NULL,
    latency_us   INTEGER NOT NULL,
    conversation TEXT    NOT NULL,
    step         INTEGER NOT NULL,
    name         TEXT    NOT NULL,
    outcome      TEXT    NOT NULL
);
CREATE INDEX tools_by_time ON tools (time_us);
CREATE INDEX tools_by_conversation ON tools (conversation);

CREATE TABLE trips (
    id            INTEGER PRIMARY KEY,
    time_us       INTEGER NOT NULL,
    trace_id      TEXT    NOT NULL,
    span_id       TEXT    NOT NULL,
    conversation  TEXT    NOT NULL,
    tenant        TEXT    NOT NULL,
    agent         TEXT    NOT NULL,
    workload      TEXT    NOT NULL,
    rule          TEXT    NOT NULL,
    action        TEXT    NOT NULL,
    would_cut     INTEGER NOT NULL,
    error_type    TEXT    NOT NULL,
    summary       TEXT    NOT NULL,
    tools         TEXT    NOT NULL, -- A JSON array.
    repeats       INTEGER NOT NULL,
    first_step    INTEGER NOT NULL,
    step          INTEGER NOT NULL,
    spend_nanousd INTEGER NOT NULL
);
CREATE INDEX trips_by_time ON trips (time_us);
CREATE INDEX trips_by_conversation ON trips (conversation);

-- What budgets resume from. It outlives the calls, so that a short retention
-- does not reset a monthly budget. A period is '2026-01-31' or '2026-01'.
CREATE TABLE tenant_spend (
    period       TEXT    NOT NULL,
    tenant       TEXT    NOT NULL,
    cost_nanousd INTEGER NOT NULL,
    PRIMARY KEY (period, tenant)
) WITHOUT ROWID;

-- What each call adds to a report.
CREATE VIEW call_usage AS
SELECT *,
    1 AS calls,
    usage_source IN ('estimated', 'partial') AS estimated_calls,
    iif(usage_source IN ('estimated', 'partial'), cost_nanousd, 0) AS estimated_cost_nanousd,
    NOT priced AND usage_source != 'missing' AS unpriced_calls,
    iif(priced, 0, input_tokens + output_tokens) AS unpriced_tokens,
    usage_source = 'missing' AS missing_usage_calls,
    outcome != 'ok' AS failed_calls
FROM calls;

-- call_usage summed by hour, twice: with conversations apart and together.
CREATE TABLE hourly_usage (
    by_conversation        INTEGER NOT NULL,
    time_us                INTEGER NOT NULL,
    conversation           TEXT    NOT NULL,
    tenant                 TEXT    NOT NULL,
    cost_center            TEXT    NOT NULL,
    agent                  TEXT    NOT NULL,
    workload               TEXT    NOT NULL,
    provider               TEXT    NOT NULL,
    model                  TEXT    NOT NULL,
    calls                  INTEGER NOT NULL,
    input_tokens           INTEGER NOT NULL,
    output_tokens          INTEGER NOT NULL,
    cache_read_tokens      INTEGER NOT NULL,
    cache_write_tokens     INTEGER NOT NULL,
    reasoning_tokens       INTEGER NOT NULL,
    cost_nanousd           INTEGER NOT NULL,
    cache_savings_nanousd  INTEGER NOT NULL,
    estimated_calls        INTEGER NOT NULL,
    estimated_cost_nanousd INTEGER NOT NULL,
    unpriced_calls         INTEGER NOT NULL,
    unpriced_tokens        INTEGER NOT NULL,
    missing_usage_calls    INTEGER NOT NULL,
    failed_calls           INTEGER NOT NULL,
    PRIMARY KEY (by_conversation, time_us, conversation, tenant, cost_center, agent, workload, provider, model)
) WITHOUT ROWID;

-- SQLite has no procedures. Inserting into this view adds a call to
-- hourly_usage (sign 1) or takes it away (sign -1).
CREATE VIEW tally (id, sign, by_conversation) AS SELECT NULL, NULL, NULL WHERE false;
CREATE TRIGGER apply_tally INSTEAD OF INSERT ON tally BEGIN
    INSERT INTO hourly_usage
    SELECT NEW.by_conversation, time_us - time_us % 3600000000, iif(NEW.by_conversation, conversation, ''),
        tenant, cost_center, agent, workload, provider, model,
        NEW.sign * calls, NEW.sign * input_tokens, NEW.sign * output_tokens,
        NEW.sign * cache_read_tokens, NEW.sign * cache_write_tokens, NEW.sign * reasoning_tokens,
        NEW.sign * cost_nanousd, NEW.sign * cache_savings_nanousd,
        NEW.sign * estimated_calls, NEW.sign * estimated_cost_nanousd,
        NEW.sign * unpriced_calls, NEW.sign * unpriced_tokens,
        NEW.sign * missing_usage_calls, NEW.sign * failed_calls
    FROM call_usage WHERE id = NEW.id
    ON CONFLICT DO UPDATE SET
        calls                  = calls + excluded.calls,
        input_tokens           = input_tokens + excluded.input_tokens,
        output_tokens          = output_tokens + excluded.output_tokens,
        cache_read_tokens      = cache_read_tokens + excluded.cache_read_tokens,
        cache_write_tokens     = cache_write_tokens + excluded.cache_write_tokens,
        reasoning_tokens       = reasoning_tokens + excluded.reasoning_tokens,
        cost_nanousd           = cost_nanousd + excluded.cost_nanousd,
        cache_savings_nanousd  = cache_savings_nanousd + excluded.cache_savings_nanousd,
        estimated_calls        = estimated_calls + excluded.estimated_calls,
        estimated_cost_nanousd = estimated_cost_nanousd + excluded.estimated_cost_nanousd,
        unpriced_calls         = unpriced_calls + excluded.unpriced_calls,
        unpriced_tokens        = unpriced_tokens + excluded.unpriced_tokens,
        missing_usage_calls    = missing_usage_calls + excluded.missing_usage_calls,
        failed_calls           = failed_calls + excluded.failed_calls;
END;

CREATE TRIGGER call_added AFTER INSERT ON calls BEGIN
    INSERT INTO tally VALUES (NEW.id, 1, false), (NEW.id, 1, true);
END;
CREATE TRIGGER call_removed BEFORE DELETE ON calls BEGIN
    INSERT INTO tally VALUES (OLD.id, -1, false), (OLD.id, -1, true);
END;
