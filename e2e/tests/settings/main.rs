//! The installation under other values. These tests run last, one at a time, and each starts by setting its own.

mod analysis;
mod canaries;
mod librechat;
mod links;
mod minimal;
mod monitoring;
mod network;
mod policy_alone;
mod released;
mod small_nodes;

use sandglass_e2e::{Value, json};

/// `values` with all pools turned off. A change to the sandboxes would refill each one, only for it
/// to be thrown away, and a warm Pod has made its checks before the test could set the scene.
fn without_pools(mut values: Value) -> Value {
    for language in [
        "bash",
        "c",
        "cpp",
        "go",
        "javascript",
        "python",
        "typescript",
    ] {
        values["runners"][language]["pools"] = json!([]);
    }
    values
}
