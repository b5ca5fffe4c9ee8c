//! Profiles, through the library.

mod drift;
mod judging;
mod learning;
mod live;
mod shop;
