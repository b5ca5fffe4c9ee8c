-- Times are milliseconds since 1970. An empty text or a zero stands for nothing known.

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

-- Watched pages. The texts are JSON and the bytes are compressed; both are the watcher's to read.

CREATE TABLE pages (
    url TEXT PRIMARY KEY,
    revision BIGINT NOT NULL,
    checked BIGINT NOT NULL,
    status TEXT NOT NULL
);

CREATE TABLE page_versions (
    url TEXT NOT NULL,
    number BIGINT NOT NULL,
    time BIGINT NOT NULL,
    summary TEXT NOT NULL,
    PRIMARY KEY (url, number)
);

-- What belongs to the page itself, such as its baseline, has the number 0.
CREATE TABLE page_files (
    url TEXT NOT NULL,
    number BIGINT NOT NULL,
    name TEXT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (url, number, name)
);

-- The profile in force, and the sample of live traffic. Each table has at most one row.

CREATE TABLE profile (
    slot BIGINT PRIMARY KEY,
    offered TEXT NOT NULL,
    name TEXT NOT NULL,
    time BIGINT NOT NULL,
    relearned BIGINT NOT NULL,
    file BYTEA NOT NULL
);
CREATE TABLE sample (slot BIGINT PRIMARY KEY, revision TEXT NOT NULL, file BYTEA NOT NULL);

CREATE TABLE enforced (
    site TEXT NOT NULL,
    method TEXT NOT NULL,
    route TEXT NOT NULL,
    PRIMARY KEY (site, method, route)
);
CREATE TABLE releases (site TEXT PRIMARY KEY, time BIGINT NOT NULL, change TEXT NOT NULL);
