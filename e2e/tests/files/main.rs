//! Workspaces on the default volume. The matrix row `backends` runs the same cases on S3.

mod browser;
#[macro_use]
mod cases;

macro_rules! as_tests {
    ($($module:ident::$case:ident,)*) => {$(
        #[tokio::test]
        async fn $case() {
            cases::$module::$case(sandglass_e2e::Cluster::connect().await).await;
        }
    )*};
}

with_every_case!(as_tests);
