//! Triggers, and the audit and repair of request models.

#![forbid(unsafe_code)]
