//! Listing conversations, and erasing one or a whole user.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, Query, State},
};
use http::StatusCode;
use sandglass_core::Erased;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::{page::Paging, problem::Problem};
use crate::{app::App, http::Admitted, wire::output::without_nulls};

/// A page of conversations.
#[derive(Serialize, ToSchema)]
struct ConversationList {
    /// In no particular order.
    conversations: Vec<Conversation>,
    /// Present when there are more.
    next_cursor: Option<String>,
}

/// A conversation.
#[derive(Serialize, ToSchema)]
struct Conversation {
    /// Its conversation_id.
    id: String,
}

/// List conversations
///
/// Lists the conversations that have had files, packages or a session.
#[utoipa::path(
    get,
    path = "/v1/conversations",
    params(Paging),
    responses((status = 200, description = "A page of conversations.", body = ConversationList)),
)]
pub async fn list_conversations(
    State(app): State<Arc<App>>,
    admitted: Admitted,
    Query(paging): Query<Paging>,
) -> Result<Json<Value>, Problem> {
    let page = app
        .workspaces()?
        .conversations(&admitted.requester, paging.cursor(), paging.limit()?)
        .await?;
    let conversations = page.ids.into_iter().map(|id| Conversation { id }).collect();
    Ok(Json(without_nulls(&ConversationList {
        conversations,
        next_cursor: page.next,
    })))
}

/// Erase a conversation
///
/// Ends a conversation's runs, sessions and links, and deletes its files and packages for good.
#[utoipa::path(
    delete,
    path = "/v1/conversations/{id}",
    params(("id" = String, Path, description = "The conversation_id.")),
    responses(
        (status = 204, description = "It is erased."),
        (status = 202, description = "Nothing of it can be reached any more, and it is still being removed."),
    ),
)]
pub async fn erase_conversation(
    State(app): State<Arc<App>>,
    admitted: Admitted,
    Path(id): Path<String>,
) -> Result<StatusCode, Problem> {
    Ok(status(
        app.erasures
            .erase_conversation(&admitted.requester, &id)
            .await?,
    ))
}

/// Erase a user
///
/// Erases all of a user's conversations and runs. Their usage stays only in the caller's total.
#[utoipa::path(
    delete,
    path = "/v1/users/{user}",
    params(("user" = String, Path, description = "The user's id.")),
    responses(
        (status = 204, description = "The user is erased."),
        (status = 202, description = "Nothing of theirs can be reached any more, and it is still being removed."),
    ),
)]
pub async fn erase_user(
    State(app): State<Arc<App>>,
    admitted: Admitted,
    Path(user): Path<String>,
) -> Result<StatusCode, Problem> {
    Ok(status(
        app.erasures.erase_user(&admitted.requester, &user).await?,
    ))
}

fn status(erased: Erased) -> StatusCode {
    match erased {
        Erased::Done => StatusCode::NO_CONTENT,
        Erased::Pending => StatusCode::ACCEPTED,
    }
}
