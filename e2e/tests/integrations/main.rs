//! Other people's clients, generators and frameworks against the gateway, and the examples in docs/applications.md.

mod examples;
mod jobs;
mod open_webui;
mod openapi;
mod support;
mod tasks;
