//! The object store that a URL names.

use std::{sync::Arc, time::Duration};

use object_store::{
    BackoffConfig, ObjectStore, RetryConfig, aws::AmazonS3Builder, azure::MicrosoftAzureBuilder,
    gcp::GoogleCloudStorageBuilder, local::LocalFileSystem, path::Path, prefix::PrefixStore,
};
use url::Url;

use crate::{Error, Result};

/// A run cannot be repeated, so its commit should outlast a throttled or restarting bucket. The library's default of
/// three minutes would go on long after the caller has given up.
const RETRY: RetryConfig = RetryConfig {
    retry_timeout: Duration::from_secs(15),
    // Enough for the time limit to come first, even if every pause is the shortest.
    max_retries: 150,
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(100),
        max_backoff: Duration::from_secs(2),
        base: 2.0,
    },
};

pub(crate) fn backend(text: &str) -> Result<Arc<dyn ObjectStore>> {
    let invalid = |why: &str| Error::Configuration(format!("SANDGLASS_STORE_URL {text:?} {why}"));
    let url = Url::parse(text).map_err(|cause| invalid(&format!("is not a URL: {cause}")))?;
    let bucket: Box<dyn ObjectStore> = match url.scheme() {
        "file" => {
            let root = url
                .to_file_path()
                .map_err(|()| invalid("must be file:///absolute/path"))?;
            let volume = LocalFileSystem::new_with_prefix(root)?;
            return Ok(Arc::new(
                volume.with_fsync(true).with_automatic_cleanup(true),
            ));
        }
        "s3" => {
            let builder = AmazonS3Builder::from_env();
            Box::new(builder.with_url(text).with_retry(RETRY).build()?)
        }
        "gs" => {
            let builder = GoogleCloudStorageBuilder::from_env();
            Box::new(builder.with_url(text).with_retry(RETRY).build()?)
        }
        "az" => {
            let builder = MicrosoftAzureBuilder::from_env();
            Box::new(builder.with_url(text).with_retry(RETRY).build()?)
        }
        _ => return Err(invalid("must start with file://, s3://, gs:// or az://")),
    };
    let prefix = Path::from_url_path(url.path())
        .map_err(|cause| invalid(&format!("has a bad prefix: {cause}")))?;
    Ok(Arc::new(PrefixStore::new(bucket, prefix)))
}

#[cfg(test)]
mod tests {
    use std::{
        iter::{repeat, repeat_n},
        sync::Arc,
    };

    use object_store::{PutMode, aws::AmazonS3};
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt, copy, sink},
        net::TcpListener,
    };

    use super::*;
    use crate::{LinkKey, Store};

    #[test]
    fn the_time_limit_ends_the_retries_and_not_their_number() {
        let pauses = u32::try_from(RETRY.max_retries).unwrap();
        assert!(RETRY.backoff.init_backoff * pauses >= RETRY.retry_timeout);
    }

    /// A bucket on loopback that answers with these statuses in turn, whatever it is asked.
    async fn bucket_answering(
        statuses: impl Iterator<Item = &'static str> + Send + 'static,
    ) -> AmazonS3 {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            for status in statuses {
                let (mut connection, _) = listener.accept().await.unwrap();
                connection.read_u8().await.unwrap();
                let reply = format!(
                    "HTTP/1.1 {status}\r\nETag: \"1\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
                );
                connection.write_all(reply.as_bytes()).await.unwrap();
                let _ = copy(&mut connection, &mut sink()).await;
            }
        });
        #[allow(deprecated, reason = "the workspace builds only this provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        AmazonS3Builder::new()
            .with_endpoint(endpoint)
            .with_allow_http(true)
            .with_bucket_name("b")
            .with_skip_signature(true)
            .with_retry(RETRY)
            .build()
            .unwrap()
    }

    #[tokio::test]
    async fn an_s3_server_that_ignores_conditions_is_refused() {
        let bucket = Arc::new(bucket_answering(repeat("200 OK")).await);
        let opened = Store::new(bucket, LinkKey::new(&[0; 16]).unwrap()).await;
        let error = opened.err().unwrap();
        assert!(error.to_string().contains("If-None-Match"), "{error:?}");
    }

    #[tokio::test]
    async fn a_write_outlasts_a_bucket_that_asks_to_slow_down() {
        let bucket = bucket_answering(repeat_n("503 Slow Down", 5).chain(["200 OK"])).await;
        let path = Path::from("manifest");
        let put = bucket.put_opts(&path, "1".into(), PutMode::Create.into());
        assert_eq!(put.await.unwrap().e_tag.as_deref(), Some("\"1\""));
    }
}
