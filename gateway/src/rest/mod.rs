//! The REST door: `/v1`, and its description at `/openapi.json`.
//!
//! A handler's `#[utoipa::path]` gives both its route and its part of the description. Operations have the names of
//! the MCP tools that do the same, since the core's messages name those.

#![allow(unused_qualifications, reason = "`utoipa::path` expands to them")]

mod conversations;
mod files;
mod openapi;
mod output;
mod page;
mod problem;
mod run_list;
mod runs;
mod tool_callers;
mod usage;

use std::sync::Arc;

use axum::{Router, middleware, routing::get};
use utoipa_axum::{router::OpenApiRouter, routes};

pub use self::problem::errors_as_problems;
use crate::{
    app::App,
    http::{download::contain, hosts},
};

pub fn routes(app: &Arc<App>) -> Router<Arc<App>> {
    let (router, described) = operations().split_for_parts();
    let described = Arc::new(described);
    let describe = move |app, query, parts| openapi::serve(described.clone(), app, query, parts);
    router
        .route("/openapi.json", get(describe))
        .route_layer(middleware::map_response(contain))
        .route_layer(middleware::from_fn_with_state(
            app.clone(),
            hosts::check_origin,
        ))
}

fn operations() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::with_openapi(openapi::base())
        .routes(routes!(runs::execute_code, run_list::list_runs))
        .routes(routes!(runs::wait_for_run))
        .routes(routes!(output::stream_output))
        .routes(routes!(runs::cancel_run))
        .routes(routes!(runs::list_runners))
        .routes(routes!(conversations::list_conversations))
        .routes(routes!(conversations::erase_conversation))
        .routes(routes!(conversations::erase_user))
        .routes(routes!(files::list_files))
        .routes(routes!(
            files::read_file,
            files::upload_file,
            files::delete_file
        ))
        .routes(routes!(usage::get_usage))
}
