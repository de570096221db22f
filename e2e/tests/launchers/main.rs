//! The launchers of a default installation, each in its image. This suite needs no cluster.

use sandglass_e2e::launchers;

#[tokio::test]
async fn every_launcher_keeps_the_contract() {
    for (language, image) in launchers::languages() {
        launchers::check(&language, &image).await;
    }
}
