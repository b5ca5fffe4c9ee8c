//! Events and shared state in a database.

#![forbid(unsafe_code)]
