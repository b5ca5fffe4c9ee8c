//! The admin API and its pages.

#![forbid(unsafe_code)]
