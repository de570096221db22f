//! What an application with many users needs: users, background runs, erasing, usage and REST.

mod background;
mod erasure;
mod isolation;
mod limits;
mod rest;
mod support;
mod usage;
mod users;
