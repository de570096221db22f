//! Reading, writing and deleting single objects.
//!
//! On a volume, deleting a folder's last object removes the folder. A write or a delete in that folder
//! at the same moment then fails with "no such file", although nothing is wrong.

use std::{io, time::Duration};

use backon::{ConstantBuilder, Retryable};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{
    ObjectMeta, ObjectStoreExt, PutMode, PutPayload, PutResult, Result, path::Path,
};

use crate::{Store, error::io_kind};

const PUT_RETRIES: ConstantBuilder = ConstantBuilder::new()
    .with_delay(Duration::from_millis(5))
    .with_max_times(5);

impl Store {
    pub(crate) async fn list(&self, folder: &Path) -> Result<Vec<ObjectMeta>> {
        self.objects.list(Some(folder)).try_collect().await
    }

    /// The whole of a small object, if it exists.
    pub(crate) async fn get_object(&self, path: &Path) -> Result<Option<Bytes>> {
        match self.objects.get(path).await {
            Ok(found) => found.bytes().await.map(Some),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(cause) => Err(cause),
        }
    }

    pub(crate) async fn put_object(
        &self,
        path: &Path,
        data: PutPayload,
        mode: PutMode,
    ) -> Result<PutResult> {
        let put = || {
            self.objects
                .put_opts(path, data.clone(), mode.clone().into())
        };
        put.retry(PUT_RETRIES).when(is_gone).await
    }

    /// Tries them all, and gives the first failure. An object that is gone already is no failure.
    pub(crate) async fn delete_objects(&self, paths: Vec<Path>) -> Result<()> {
        let paths = stream::iter(paths).map(Ok).boxed();
        let results: Vec<_> = self.objects.delete_stream(paths).collect().await;
        let mut errors = results.into_iter().filter_map(Result::err);
        errors.find(|error| !is_gone(error)).map_or(Ok(()), Err)
    }
}

fn is_gone(error: &object_store::Error) -> bool {
    matches!(error, object_store::Error::NotFound { .. })
        || io_kind(error) == Some(io::ErrorKind::NotFound)
}
