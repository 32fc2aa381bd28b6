//! Drives the library as a door would. One test binary keeps linking short.

mod governance;
mod loading;
mod no_engine;
mod posting;
mod simulation;
