//! Grouping and delivery of alerts.

#![forbid(unsafe_code)]
