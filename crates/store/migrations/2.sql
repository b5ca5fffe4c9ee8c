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

-- Counts are kept by site. The earlier ones have none, unless all events are of one site.
CREATE TABLE site_tallies (
    span BIGINT NOT NULL,
    subject TEXT NOT NULL,
    start BIGINT NOT NULL,
    site TEXT NOT NULL,
    name TEXT NOT NULL,
    requests BIGINT NOT NULL,
    PRIMARY KEY (span, subject, start, site, name)
);
INSERT INTO site_tallies SELECT span, subject, start,
    (SELECT CASE WHEN min(site) = max(site) THEN min(site) ELSE '' END FROM events), name, requests
    FROM tallies;
DROP TABLE tallies;
ALTER TABLE site_tallies RENAME TO tallies;

-- How often each rule and exclusion has applied. `id` is a hash.
CREATE TABLE hits (
    id TEXT NOT NULL,
    site TEXT NOT NULL,
    requests BIGINT NOT NULL,
    time BIGINT NOT NULL,
    PRIMARY KEY (id, site)
);

-- The clients that are challenged, and those that the operator has let in again.
CREATE TABLE holds (client TEXT PRIMARY KEY, cause TEXT NOT NULL, expires BIGINT NOT NULL);
CREATE TABLE lifts (client TEXT PRIMARY KEY, time BIGINT NOT NULL);
CREATE TABLE allowed (network TEXT PRIMARY KEY, time BIGINT NOT NULL, note TEXT NOT NULL);

CREATE TABLE modes (site TEXT PRIMARY KEY, mode TEXT NOT NULL);
-- What the latest `serve` was configured with, as JSON. It has at most one row.
CREATE TABLE deployment (slot BIGINT PRIMARY KEY, description TEXT NOT NULL);

-- What else the clients sent that monitor mode has flagged.
CREATE TABLE histories (
    network TEXT PRIMARY KEY,
    time BIGINT NOT NULL,
    ordinary BIGINT NOT NULL,
    flagged BIGINT NOT NULL
);
CREATE INDEX busy_histories ON histories (network) WHERE flagged > 300;

-- The review picks its events from these, and reads no others.
CREATE INDEX monitored_findings ON events (outcome, time, network)
    WHERE outcome = 'monitored' AND field <> '';
CREATE INDEX monitored_refusals ON events (outcome, time) WHERE outcome = 'monitored' AND field = '';
