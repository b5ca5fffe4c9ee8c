mod acme;
mod browser;
mod django;
mod program;
mod recipes;
mod wordpress;
