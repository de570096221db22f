//! One call, with its arguments as they were sent.

use std::sync::Arc;

use sandglass_core::{Offer, Requester, runs::Waiter};

use super::arguments::Arguments;
use crate::app::App;

/// The names under which a model can give a conversation.
pub const CONVERSATION_ARGUMENTS: [&str; 2] = ["conversation_id", "conversationId"];

pub struct Call {
    pub app: Arc<App>,
    pub requester: Requester,
    pub arguments: Arguments,
    /// When its client goes away, the call's future is still driven to its end.
    pub waiter: Waiter,
}

impl Call {
    /// A conversation that the application has fixed replaces whatever the model sent.
    pub fn new(
        app: Arc<App>,
        requester: Requester,
        mut arguments: Arguments,
        waiter: Waiter,
    ) -> Self {
        if let Some(fixed) = requester.conversation() {
            CONVERSATION_ARGUMENTS
                .iter()
                .for_each(|name| arguments.remove(name));
            arguments.set_text(CONVERSATION_ARGUMENTS[0], fixed);
        }
        Self {
            app,
            requester,
            arguments,
            waiter,
        }
    }

    pub fn offer(&self) -> Offer<'_> {
        self.app.catalog.offer(&self.requester)
    }

    /// Whether the client may be one of another server's, which parses the text block as JSON.
    pub fn wants_json_text(&self) -> bool {
        self.app.settings().gateway.list_all_tools
    }
}
