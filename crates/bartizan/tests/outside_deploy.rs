//! Bartizan among real programs, set up by the recipes in `packaging/`.

mod deploy;
mod rig;
