//! Profiles, through the library.

mod judging;
mod learning;
mod responding;
mod shop;
