//! Moving small files out of packs that also hold deleted ones.
//!
//! Otherwise one live byte would keep a whole pack, with its deleted content, in the store and off the quota.

use std::collections::HashMap;

use object_store::{ObjectMeta, ObjectStoreExt};

use crate::{Result, Snapshot, Store, blobs::BlobWriter, manifest::Manifest, read::cut_short};

/// Keeps one workspace from holding up a pass. The rest wait for the next.
const PACKS_PER_PASS: usize = 256;

impl Store {
    /// Commits a version with the same files, after which the packs are garbage like any other.
    pub(crate) async fn repack(&self, head: &Snapshot, blobs: &[ObjectMeta]) -> Result<()> {
        let mut next = Manifest::clone(&head.manifest);
        let mut by_blob = HashMap::<String, Vec<_>>::new();
        for file in next
            .files
            .values_mut()
            .chain(next.outputs.iter_mut().map(|(_, file)| file))
        {
            if let [only] = &file.extents[..] {
                by_blob
                    .entry(only.blob.clone())
                    .or_default()
                    .push((only.offset, file));
            }
        }
        let sparse = blobs.iter().filter_map(|blob| {
            let files = by_blob.remove(blob.location.filename()?)?;
            (files.iter().map(|(_, file)| file.size).sum::<u64>() < blob.size)
                .then_some((&blob.location, files))
        });
        let sparse: Vec<_> = sparse.take(PACKS_PER_PASS).collect();
        if sparse.is_empty() {
            return Ok(());
        }

        let mut writer = BlobWriter::new(self.clone(), head.id);
        for (blob, files) in sparse {
            let pack = self.objects.get(blob).await?.bytes().await?;
            for (offset, file) in files {
                let content = pack.get(offset as usize..(offset + file.size) as usize);
                writer
                    .write(content.ok_or_else(|| cut_short(blob))?)
                    .await?;
                file.extents = writer.end_file().await?;
            }
        }
        writer.flush().await?;
        // Another collector's fence would be a newer version, so losing to it is the only check needed.
        writer.keep(next.extents());
        self.append(head, next).await.map(drop)
    }
}
