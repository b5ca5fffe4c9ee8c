-- Alerts that await delivery. `channel` is a hash, and `expires` ends the sender's lease.
CREATE TABLE outbox (
    id TEXT PRIMARY KEY,
    channel TEXT NOT NULL,
    expires BIGINT NOT NULL,
    message TEXT NOT NULL
);

-- Each ACME certificate with its keys, its challenges and its failed orders, as JSON.
CREATE TABLE acme (name TEXT PRIMARY KEY, revision BIGINT NOT NULL, state TEXT NOT NULL);

-- Random keys that all replicas use, such as the one that signs passes.
CREATE TABLE shared_keys (name TEXT PRIMARY KEY, secret BYTEA NOT NULL);

-- A removed exclusion is kept for a while, so that it can be restored. `revision` counts its changes.
ALTER TABLE exclusions ADD COLUMN example TEXT NOT NULL DEFAULT '';
ALTER TABLE exclusions ADD COLUMN note TEXT NOT NULL DEFAULT '';
ALTER TABLE exclusions ADD COLUMN revision BIGINT NOT NULL DEFAULT 1;
ALTER TABLE exclusions ADD COLUMN removed BIGINT NOT NULL DEFAULT 0;
UPDATE exclusions SET example = coalesce(
    (SELECT method || ' ' || path || ': ' || evidence FROM events WHERE events.id = exclusions.event),
    ''
);

ALTER TABLE promotions ADD COLUMN rolled_back BIGINT NOT NULL DEFAULT 0;
ALTER TABLE trial ADD COLUMN ended BIGINT NOT NULL DEFAULT 0;
-- The compared requests that the model in force let pass.
ALTER TABLE trial ADD COLUMN passed BIGINT NOT NULL DEFAULT 0;
UPDATE trial SET passed = compared - would_pass;
