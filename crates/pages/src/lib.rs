//! The page classifier and page baselines.

#![forbid(unsafe_code)]
