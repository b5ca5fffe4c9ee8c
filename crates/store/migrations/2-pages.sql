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
