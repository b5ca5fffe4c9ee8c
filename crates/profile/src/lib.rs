//! What is normal for each endpoint of a site.

#![forbid(unsafe_code)]
