mod acme;
mod browser;
mod program;
mod recipes;
mod wordpress;
