//! From configuration to a store that has been shown to work.

use std::{path::PathBuf, sync::Arc, time::Duration};

use object_store::{
    ObjectStore, ObjectStoreExt, PutMode, RetryConfig, aws::AmazonS3Builder,
    gcp::GoogleCloudStorageBuilder, local::LocalFileSystem, path::Path, prefix::PrefixStore,
};
use url::Url;

use crate::{Error, LinkKey, Result, Store};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct StoreOptions {
    /// Where workspaces are kept: file:///path, s3://bucket/prefix or gs://bucket/prefix. Unset: no files.
    #[arg(long, env = "SANDGLASS_STORE_URL")]
    pub store_url: Option<String>,
    /// A file that holds the key for links. Needed with a store.
    #[arg(long, env = "SANDGLASS_LINK_KEY_FILE")]
    pub link_key_file: Option<PathBuf>,
}

impl StoreOptions {
    /// Opens the store, or gives `None` where none is configured. Credentials come from the usual `AWS_*` and
    /// `GOOGLE_*` variables. The process must have installed a rustls provider.
    pub async fn open(&self) -> Result<Option<Store>> {
        let Some(url) = self.store_url.as_deref().filter(|url| !url.is_empty()) else {
            return Ok(None);
        };
        let Some(path) = &self.link_key_file else {
            return Err(Error::Configuration(
                "a file store needs SANDGLASS_LINK_KEY_FILE".into(),
            ));
        };
        let secret = tokio::fs::read(path).await.map_err(|cause| {
            Error::Configuration(format!(
                "cannot read the link key at {}: {cause}",
                path.display()
            ))
        })?;
        let store = Store::new(backend(url)?, LinkKey::new(secret.trim_ascii())?).await?;
        let on_volume = Url::parse(url).ok().filter(|url| url.scheme() == "file");
        let volume = on_volume.and_then(|url| Some(url.to_file_path().ok()?.into()));
        Ok(Some(Store { volume, ..store }))
    }
}

impl Store {
    /// Fails unless `objects` honours create-if-absent: some S3 servers accept the condition and overwrite
    /// anyway, which would lose commits without a trace.
    pub async fn new(objects: Arc<dyn ObjectStore>, links: LinkKey) -> Result<Self> {
        let probe = Path::from(format!("probe-{:032x}", rand::random::<u128>()));
        let create = || objects.put_opts(&probe, "probe".into(), PutMode::Create.into());
        create().await?;
        let second = create().await;
        let deleted = objects.delete(&probe).await;
        match second {
            Err(object_store::Error::AlreadyExists { .. }) => {
                deleted?;
                Ok(Self { objects, volume: None, links, usage: Arc::default(), large: Arc::default() })
            }
            Err(cause) => Err(cause.into()),
            Ok(_) => Err(Error::Configuration(
                "the file store overwrote an object in spite of If-None-Match; use one with conditional writes".into(),
            )),
        }
    }
}

fn backend(text: &str) -> Result<Arc<dyn ObjectStore>> {
    let invalid = |why: &str| Error::Configuration(format!("SANDGLASS_STORE_URL {text:?} {why}"));
    let url = Url::parse(text).map_err(|cause| invalid(&format!("is not a URL: {cause}")))?;
    let prefix = || {
        Path::from_url_path(url.path())
            .map_err(|cause| invalid(&format!("has a bad prefix: {cause}")))
    };
    // The default is to retry for three minutes, long after the caller has given up.
    let retry = RetryConfig {
        max_retries: 4,
        retry_timeout: Duration::from_secs(15),
        ..RetryConfig::default()
    };
    Ok(match url.scheme() {
        "file" => {
            let root = url
                .to_file_path()
                .map_err(|()| invalid("must be file:///absolute/path"))?;
            Arc::new(
                LocalFileSystem::new_with_prefix(root)?
                    .with_fsync(true)
                    .with_automatic_cleanup(true),
            )
        }
        "s3" => {
            let bucket = AmazonS3Builder::from_env()
                .with_url(text)
                .with_retry(retry)
                .build()?;
            Arc::new(PrefixStore::new(bucket, prefix()?))
        }
        "gs" => {
            let bucket = GoogleCloudStorageBuilder::from_env()
                .with_url(text)
                .with_retry(retry)
                .build()?;
            Arc::new(PrefixStore::new(bucket, prefix()?))
        }
        _ => return Err(invalid("must start with file://, s3:// or gs://")),
    })
}
