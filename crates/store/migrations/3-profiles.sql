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
