//! Runs on the installation as it stands: their results, their limits, and what keeps them apart.

mod access;
mod callers;
mod chart;
mod containment;
mod endings;
mod environment;
mod output;
mod pools;
mod refusals;
mod resources;
mod threat_model;
