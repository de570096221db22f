//! Configuration, and data from another version.

use sandglass_store::{Error, StoreOptions};

use crate::{Fixture, options};

#[tokio::test]
async fn no_url_means_no_store() {
    assert!(StoreOptions::default().open().await.unwrap().is_none());
}

#[tokio::test]
async fn bad_configuration_names_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let with_url = |url: &str| StoreOptions {
        store_url: Some(url.into()),
        ..options(&folder)
    };
    for (options, cause) in [
        (with_url("/var/lib/files"), "is not a URL"),
        (
            with_url("tape://files"),
            "must start with file://, s3://, gs:// or az://",
        ),
        (with_url("file://relative/path"), "file:///absolute/path"),
        (
            with_url(&format!("file://{}/missing", folder.path().display())),
            "missing",
        ),
        (
            StoreOptions {
                link_key_file: None,
                ..options(&folder)
            },
            "SANDGLASS_LINK_KEY_FILE",
        ),
    ] {
        let error = options.open().await.err().unwrap().detail();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_newer_format_is_neither_read_nor_collected() {
    let fixture = Fixture::new().await;
    fixture.upload("f", "1").await.unwrap();
    std::fs::write(
        &fixture.objects("manifests")[0],
        r#"{"format": 3, "tree": []}"#,
    )
    .unwrap();
    assert!(matches!(
        fixture.store.snapshot(fixture.id).await,
        Err(Error::Format(3))
    ));
    assert_eq!(
        fixture
            .collect_after(1000 * crate::collection::DAY)
            .await
            .failed,
        1
    );
    assert_eq!(fixture.objects("blobs").len(), 1);
}
