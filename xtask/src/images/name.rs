//! What our images are called.

pub const LOCAL_REGISTRY: &str = "localhost";

pub fn reference(registry: &str, name: &str, tag: &str) -> String {
    format!("{registry}/sandglass-{name}:{tag}")
}
