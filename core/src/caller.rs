//! Who is asking.

use sandglass_crds::Tenant;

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

/// Who asks, and at which address. That decides whose files a request reaches, and how links to them start.
#[derive(Clone, Debug)]
pub struct Requester {
    pub caller: Caller,
    pub base_url: BaseUrl,
}
