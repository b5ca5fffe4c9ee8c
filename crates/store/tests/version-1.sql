-- A database as format version 1 leaves it. Every later release must open it.
CREATE TABLE events (
    id TEXT PRIMARY KEY,
    time BIGINT NOT NULL,
    outcome TEXT NOT NULL,
    reason TEXT NOT NULL,
    client TEXT NOT NULL,
    site TEXT NOT NULL,
    method TEXT NOT NULL,
    path TEXT NOT NULL,
    status BIGINT NOT NULL,
    kind TEXT NOT NULL,
    score DOUBLE PRECISION NOT NULL,
    field TEXT NOT NULL,
    evidence TEXT NOT NULL,
    context TEXT NOT NULL,
    requests BIGINT NOT NULL,
    network TEXT NOT NULL,
    endpoint TEXT NOT NULL,
    proposal TEXT NOT NULL
);
CREATE INDEX events_by_time ON events (time);
CREATE INDEX events_by_network ON events (network, time);
CREATE INDEX events_by_endpoint ON events (endpoint, time);
CREATE INDEX events_by_kind ON events (kind, time);
CREATE INDEX events_by_outcome ON events (outcome, time);
CREATE TABLE tallies (
    span BIGINT NOT NULL,
    subject TEXT NOT NULL,
    start BIGINT NOT NULL,
    name TEXT NOT NULL,
    requests BIGINT NOT NULL,
    PRIMARY KEY (span, subject, start, name)
);
CREATE TABLE writers (id TEXT PRIMARY KEY, batch BIGINT NOT NULL, time BIGINT NOT NULL);
CREATE TABLE revisions (topic TEXT PRIMARY KEY, revision BIGINT NOT NULL);
CREATE TABLE claims (name TEXT PRIMARY KEY, expires BIGINT NOT NULL);
CREATE TABLE exclusions (
    id TEXT PRIMARY KEY,
    time BIGINT NOT NULL,
    site TEXT NOT NULL,
    rule TEXT NOT NULL,
    event TEXT NOT NULL,
    UNIQUE (site, rule)
);
CREATE TABLE feedback (
    id TEXT PRIMARY KEY,
    time BIGINT NOT NULL,
    label TEXT NOT NULL,
    class TEXT NOT NULL,
    value TEXT NOT NULL
);
CREATE TABLE models (id TEXT PRIMARY KEY, name TEXT NOT NULL, file BYTEA NOT NULL);
CREATE TABLE promotions (turn BIGINT PRIMARY KEY, time BIGINT NOT NULL, model TEXT NOT NULL);
CREATE TABLE trial (
    model TEXT PRIMARY KEY,
    time BIGINT NOT NULL,
    compared BIGINT NOT NULL,
    skipped BIGINT NOT NULL,
    would_block BIGINT NOT NULL,
    would_pass BIGINT NOT NULL
);
CREATE TABLE differences (id TEXT PRIMARY KEY, time BIGINT NOT NULL, difference TEXT NOT NULL);
CREATE TABLE bans (client TEXT PRIMARY KEY, expires BIGINT NOT NULL);
CREATE TABLE bartizan_versions (version BIGINT);
INSERT INTO bartizan_versions VALUES (1);
INSERT INTO events VALUES (
    '6f1c09a2e4b7d358', 1798915211204, 'blocked', 'attack', '203.0.113.5', 'default', 'POST',
    '/posts/7', 403, 'xss', 0.99, 'body:text', '<script>alert(1)</script>',
    '{"before":"see ","decoding":["base64"]}', 1, '203.0.113.5', 'POST /posts/{id}', ''
);
INSERT INTO exclusions VALUES (
    '0a1b2c3d', 1798915299000, 'default',
    '{"methods":["POST"],"routes":["/posts/{id}"],"fields":["body:text"],"classes":["xss"]}',
    '6f1c09a2e4b7d358'
);
