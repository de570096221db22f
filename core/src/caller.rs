//! Who is asking.

use sandglass_crds::{Allowances, Principal, Tenant};

use crate::{
    error::{Error, ErrorKind},
    text::excerpt,
};

/// The longest id of a user or a conversation, and the longest idempotency key.
pub const MAX_ID_BYTES: usize = 256;

/// An authenticated caller, and the namespace that its Executions go to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Caller {
    pub name: String,
    pub namespace: String,
}

impl Caller {
    pub fn tenant(&self) -> Tenant {
        Tenant {
            namespace: self.namespace.clone(),
            caller: Some(self.name.clone()),
        }
    }
}

/// The gateway's address as the caller knows it, with no trailing slash.
#[derive(Clone, Debug)]
pub struct BaseUrl(pub String);

/// Who asks, and at which address. That decides whose runs and files a request reaches, and how links to them start.
#[derive(Clone, Debug)]
pub struct Requester {
    pub caller: Caller,
    pub base_url: BaseUrl,
    user: Option<String>,
    conversation: Option<String>,
}

impl Requester {
    pub fn new(caller: Caller, base_url: BaseUrl) -> Self {
        Self {
            caller,
            base_url,
            user: None,
            conversation: None,
        }
    }

    /// Acts for one of the caller's users. `source` is where the id came from, for the error.
    pub fn for_user(self, user: &str, source: &str) -> Result<Self, Error> {
        Ok(Self {
            user: Some(checked_id(user, source)?),
            ..self
        })
    }

    /// Confines the request to one conversation. `source` is as in [`Self::for_user`].
    pub fn in_conversation(self, conversation: &str, source: &str) -> Result<Self, Error> {
        Ok(Self {
            conversation: Some(checked_id(conversation, source)?),
            ..self
        })
    }

    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    /// The conversation that the application has fixed, if it has.
    pub fn conversation(&self) -> Option<&str> {
        self.conversation.as_deref()
    }

    pub fn principal(&self) -> Principal {
        Principal {
            tenant: self.caller.tenant(),
            user: self.user.clone(),
        }
    }

    /// The principal, for a request that reaches its runs or files. Fails if that needs a user and names none.
    pub(crate) fn admitted(&self, allowances: &Allowances) -> Result<Principal, Error> {
        if self.user.is_none() && allowances.of(&self.caller.tenant()).require_user {
            let message = "This caller's allowance has `requireUser`, so the application must name a user, in the \
                           `Sandglass-User` header or in `_meta` as `sandglass.dev/user`.";
            return Err(Error::new(ErrorKind::Forbidden, message));
        }
        Ok(self.principal())
    }

    /// Fails if the request is confined to another conversation.
    pub(crate) fn check_may_use(&self, conversation: &str) -> Result<(), Error> {
        match self.conversation() {
            Some(fixed) if fixed != conversation => Err(Error::not_found(format!(
                "There is no such conversation. This request can use only {:?}.",
                excerpt(fixed, MAX_ID_BYTES)
            ))),
            _ => Ok(()),
        }
    }
}

/// Any text is an id, as it is. An empty one is refused, or all users whose id is missing would share their files.
fn checked_id(id: &str, source: &str) -> Result<String, Error> {
    if !(1..=MAX_ID_BYTES).contains(&id.len()) {
        return Err(Error::invalid(format!(
            "{source} must have 1 to {MAX_ID_BYTES} bytes, and has {}.",
            id.len()
        )));
    }
    Ok(id.to_owned())
}
