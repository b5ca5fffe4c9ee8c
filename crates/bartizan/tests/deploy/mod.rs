mod acme;
mod browser;
mod django;
mod mail;
mod program;
mod recipes;
mod wordpress;
