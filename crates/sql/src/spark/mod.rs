//! Makes a query mean in DataFusion what it means in Spark.
//!
//! DataFusion is case-sensitive, so every name is folded before it plans, and [`Names`] gives the spelling back.

mod ansi;
mod coercion;
mod functions;
pub mod generators;
mod lateral;
mod names;
pub mod native;
mod operators;
mod rewrite;
mod translate;
mod type_planner;

pub use ansi::AnsiRewrite;
pub use coercion::SparkCoercion;
pub use lateral::LateralPlanner;
pub use names::{Names, Reference, refuse};
pub use operators::SparkExprPlanner;
pub use translate::{arguments, expand, placeholders, scalar_arguments, translate};
pub use type_planner::{SparkTypePlanner, in_zone};
