//! Tests that restart, break or reconfigure the installation. They run last, one at a time.

mod workspaces;

mod canaries;
mod capacity;
mod gateway;
mod isolation;
mod network;
mod operations;
mod publishing;
mod release;
mod restarts;
mod runtime_class;
mod sessions;
mod support;
