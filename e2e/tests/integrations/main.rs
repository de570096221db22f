//! Other people's clients, generators and frameworks against the gateway, and the examples in docs/applications.md.

// Tests start in the order of their names, and this has the slowest.
mod description;
mod examples;
mod jobs;
mod open_webui;
mod support;
mod tasks;
