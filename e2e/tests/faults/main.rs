//! Tests that restart or break the installation. They run one at a time, and each leaves it as it was.

mod capacity;
mod doctor;
mod erasure;
mod gateway;
mod isolation;
mod overload;
mod prepared;
mod release;
mod restarts;
mod runtime_class;
mod sessions;
mod support;
