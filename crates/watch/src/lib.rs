//! Fetching and scheduling of watched pages.

#![forbid(unsafe_code)]
