//! Drives the library as a front end would. One test binary keeps linking short.

mod contexts;
mod governance;
mod loading;
mod no_engine;
mod posting;
mod pushing;
mod simulation;
mod sinking;
mod status;
