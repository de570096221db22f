//! Which workspace a call means, and where its objects are.

use std::fmt;

use object_store::path::Path;
use ring::digest::{Context, SHA256};
use sandglass_crds::{ErasureSpec, Principal};

type Hash = [u8; HASH_BYTES];

const HASH_BYTES: usize = 10;
/// Holds a copy of each tree for users. A server that knows no users never looks in it.
const USERS: &str = "users";
pub(crate) const MANIFESTS: &str = "manifests";
pub(crate) const BLOBS: &str = "blobs";
/// One object for each workspace, which holds its conversation's id.
pub(crate) const CONVERSATIONS: &str = "conversations";
/// One object for each user, which holds that user's id.
pub(crate) const NAMES: &str = "names";
/// One object for each owner, which holds its [`crate::Ledger`].
pub(crate) const LEDGERS: &str = "usage";

/// Hashes of a tenant and, for a user, of that user. One owner's workspaces share a prefix, which is how they are
/// measured and erased.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Owner {
    tenant: Hash,
    user: Option<Hash>,
}

/// An owner, and a hash of the conversation. No text from a caller reaches a storage path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WorkspaceId {
    owner: Owner,
    conversation: Hash,
}

/// What an erasure takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Conversation(WorkspaceId),
    User(Owner),
}

impl Owner {
    pub fn of(Principal { tenant, user }: &Principal) -> Self {
        let tenant = hash(&tenant_fields(&tenant.namespace, tenant.caller.as_deref()));
        let user = (user.as_ref()).map(|user| hash(&["/user", &hex::encode(tenant), user]));
        Self { tenant, user }
    }

    /// The owner itself, or for a user the tenant that names it.
    pub fn tenant(self) -> Self {
        Self { user: None, ..self }
    }

    pub fn is_user(self) -> bool {
        self.user.is_some()
    }

    /// `tree/TENANT`, or `users/tree/TENANT/USER`.
    pub(crate) fn path(self, tree: &str) -> Path {
        match self.user {
            Some(user) => self.users_folder(tree).join(hex::encode(user)),
            None => Path::from(tree).join(hex::encode(self.tenant)),
        }
    }

    /// Where all users of its tenant are.
    pub(crate) fn users_folder(self, tree: &str) -> Path {
        Path::from_iter([USERS, tree, &hex::encode(self.tenant)])
    }
}

impl WorkspaceId {
    /// For a conversation that belongs to no user. `caller` is `None` for an Execution made with kubectl.
    pub fn new(namespace: &str, caller: Option<&str>, conversation: &str) -> Self {
        let fields = tenant_fields(namespace, caller);
        Self {
            owner: Owner {
                tenant: hash(&fields),
                user: None,
            },
            conversation: hash(&[&fields[..], &[conversation]].concat()),
        }
    }

    pub fn of(principal: &Principal, conversation: &str) -> Self {
        let (tenant, owner) = (&principal.tenant, Owner::of(principal));
        match owner.user {
            Some(user) => Self {
                owner,
                conversation: hash(&["/conversation", &hex::encode(user), conversation]),
            },
            None => Self::new(&tenant.namespace, tenant.caller.as_deref(), conversation),
        }
    }

    /// Where the conversation's packages are kept: a second workspace of the same owner, which no conversation id
    /// leads to.
    pub fn packages(&self) -> Self {
        Self {
            // No namespace has a slash in its name.
            conversation: hash(&["/packages", &self.to_string()]),
            ..*self
        }
    }

    pub fn owner(&self) -> Owner {
        self.owner
    }

    /// Two hashes, or for a user's workspace three.
    pub(crate) fn to_bytes(self) -> Vec<u8> {
        let Owner { tenant, user } = self.owner;
        [Some(tenant), user, Some(self.conversation)]
            .into_iter()
            .flatten()
            .flatten()
            .collect()
    }

    /// Reads the start of `bytes`, and also gives the rest.
    pub(crate) fn from_bytes(bytes: &[u8], is_users: bool) -> Option<(Self, &[u8])> {
        let (tenant, rest) = bytes.split_first_chunk()?;
        let (user, rest) = match is_users {
            true => rest
                .split_first_chunk()
                .map(|(user, rest)| (Some(*user), rest))?,
            false => (None, rest),
        };
        let (conversation, rest) = rest.split_first_chunk()?;
        let owner = Owner {
            tenant: *tenant,
            user,
        };
        Some((
            Self {
                owner,
                conversation: *conversation,
            },
            rest,
        ))
    }

    /// The workspace that holds the object at `path`.
    pub(crate) fn of_path(path: &Path) -> Option<Self> {
        let is_users = path.parts().next()?.as_ref() == USERS;
        let (skipped, count) = if is_users { (2, 3) } else { (1, 2) };
        let mut bytes = vec![0; count * HASH_BYTES];
        let mut parts = path.parts().skip(skipped);
        for hash in bytes.chunks_mut(HASH_BYTES) {
            hex::decode_to_slice(parts.next()?.as_ref(), hash).ok()?;
        }
        Some(Self::from_bytes(&bytes, is_users)?.0)
    }

    pub(crate) fn path(&self, tree: &str) -> Path {
        self.owner.path(tree).join(hex::encode(self.conversation))
    }

    pub(crate) fn blob(&self, name: &str) -> Path {
        self.path(BLOBS).join(name)
    }

    pub(crate) fn manifest(&self, version: u64) -> Path {
        self.path(MANIFESTS).join(format!("{version:012}.json"))
    }
}

/// 40 hex digits, or for a user's workspace 60: safe in a log, a label or a path.
impl fmt::Display for WorkspaceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.to_bytes()))
    }
}

impl Scope {
    /// Gives nothing for a spec that names neither a user nor a conversation.
    pub fn of(spec: &ErasureSpec) -> Option<Self> {
        let principal = spec.principal();
        match &spec.conversation {
            Some(conversation) => Some(Self::Conversation(WorkspaceId::of(
                &principal,
                conversation,
            ))),
            None => Some(Owner::of(&principal))
                .filter(|owner| owner.is_user())
                .map(Self::User),
        }
    }

    /// Whether it takes a run or a call of `owner` in `workspace`.
    pub fn covers(&self, owner: Owner, workspace: Option<WorkspaceId>) -> bool {
        match *self {
            Self::Conversation(id) => workspace == Some(id),
            Self::User(user) => owner == user,
        }
    }
}

/// The two folders that hold `tree` for all owners.
pub(crate) fn whole_tree(tree: &str) -> [Path; 2] {
    [Path::from(tree), Path::from_iter([USERS, tree])]
}

fn tenant_fields<'a>(namespace: &'a str, caller: Option<&'a str>) -> Vec<&'a str> {
    [Some(namespace), caller].into_iter().flatten().collect()
}

/// Each field is preceded by its length, so that ("ab", "c") and ("a", "bc") differ.
fn hash(fields: &[&str]) -> Hash {
    let mut context = Context::new(&SHA256);
    for field in fields {
        context.update(&(field.len() as u64).to_be_bytes());
        context.update(field.as_bytes());
    }
    let mut short = [0; HASH_BYTES];
    short.copy_from_slice(&context.finish().as_ref()[..HASH_BYTES]);
    short
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_part_of_the_identity_counts() {
        let ids = [
            WorkspaceId::new("a", Some("b"), "c"),
            WorkspaceId::new("a", Some("b"), "d"),
            WorkspaceId::new("a", Some("bc"), ""),
            WorkspaceId::new("ab", Some(""), "c"),
            WorkspaceId::new("a", Some(""), "c"),
            WorkspaceId::new("a", None, "c"),
            WorkspaceId::new("z", None, "c"),
        ];
        assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len());
    }

    #[test]
    fn paths_lead_back_to_their_workspace() {
        let id = WorkspaceId::new("team", Some("ana"), "../../x");
        assert_eq!(WorkspaceId::of_path(&id.manifest(3)), Some(id));
        assert_eq!(WorkspaceId::of_path(&Path::from("blobs/notes.txt")), None);
    }
}
