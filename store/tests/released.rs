//! A store that the release wrote still opens, its links still work, and the release could still read it.
#![cfg(test)]

#[path = "../../fixtures/fixture.rs"]
mod fixture;

use std::fs;
use std::path::{Path, PathBuf};

use sandglass_crds::{FileName, Limits};
use sandglass_store::{Area, Quota, Snapshot, Store, StoreOptions, WorkspaceId};
use serde_json::Value;
use tempfile::TempDir;

/// A copy of the released store, since opening one writes to it.
struct Released {
    store: Store,
    id: WorkspaceId,
    links: Value,
    folder: TempDir,
}

impl Released {
    async fn open() -> Self {
        let (folder, original) = (tempfile::tempdir().unwrap(), fixture::path("store"));
        for file in files_in(&original) {
            let copy = folder.path().join(file.strip_prefix(&original).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(file, copy).unwrap();
        }
        let links = fixture::json(&fixture::path("links.json"));
        let text = |name: &str| links[name].as_str().unwrap();
        let key = folder.path().join("key");
        fs::write(&key, text("key")).unwrap();
        let store_url = Some(format!("file://{}", folder.path().display()));
        let store = StoreOptions {
            store_url,
            link_key_file: Some(key),
        }
        .open()
        .await
        .unwrap()
        .unwrap();
        let id = WorkspaceId::new(
            text("namespace"),
            Some(text("caller")),
            text("conversation"),
        );
        Self {
            store,
            id,
            links,
            folder,
        }
    }

    async fn snapshot(&self) -> Snapshot {
        self.store.snapshot(self.id).await.unwrap()
    }

    async fn read(&self, area: Area, name: &str) -> String {
        let snapshot = self.snapshot().await;
        let file = snapshot.get(area, &FileName::new(name).unwrap()).unwrap();
        String::from_utf8(
            self.store
                .read_to_vec(&snapshot, file, 0..file.size)
                .await
                .unwrap(),
        )
        .unwrap()
    }

    /// The token and the file's name in a link, which is `/ROUTE/TOKEN/NAME`.
    fn link(&self, name: &str) -> (&str, &str) {
        let parts: Vec<_> = self.links[name].as_str().unwrap().splitn(4, '/').collect();
        (parts[2], parts[3])
    }

    fn newest_manifest(&self) -> Value {
        fixture::json(
            &files_in(&self.folder.path().join("manifests"))
                .into_iter()
                .max()
                .unwrap(),
        )
    }
}

fn files_in(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.into()];
    }
    path.read_dir()
        .unwrap()
        .flat_map(|entry| files_in(&entry.unwrap().path()))
        .collect()
}

#[tokio::test]
async fn every_kind_of_entry_is_read() {
    let released = Released::open().await;
    let snapshot = released.snapshot().await;
    let files: Vec<_> = snapshot
        .files()
        .iter()
        .map(|(name, file)| (name.as_str(), file.executable))
        .collect();
    assert_eq!(
        files,
        [
            ("bin/tool", true),
            ("data/año 1.csv", false),
            ("nothing", false)
        ]
    );
    assert!(
        snapshot
            .directories()
            .contains(&FileName::new("empty/inner").unwrap())
    );

    assert_eq!(
        released.read(Area::Files, "bin/tool").await,
        "#!/bin/sh\necho ran\n"
    );
    assert_eq!(
        released.read(Area::Files, "data/año 1.csv").await,
        "a,b\n1,2\n"
    );
    assert_eq!(released.read(Area::Files, "nothing").await, "");
    let output: String = (1..=4500).map(|number| format!("{number}\n")).collect();
    assert_eq!(
        released
            .read(Area::Outputs, released.link("output").1)
            .await,
        output
    );
}

#[tokio::test]
async fn links_lead_where_they_did() {
    let released = Released::open().await;
    let key = released.store.links();
    for (kind, area) in [("file", Area::Files), ("output", Area::Outputs)] {
        let (token, name) = released.link(kind);
        let grant = key.resolve(token, name).unwrap();
        assert_eq!(
            (grant.id, grant.area, grant.epoch, grant.expires),
            (released.id, area, 0, None)
        );
    }
    let (token, name) = released.link("upload");
    assert_eq!(
        key.unseal(&format!("upload/{name}"), token)
            .map(|(id, _)| id),
        Some(released.id)
    );
}

#[tokio::test]
async fn an_old_link_is_void_if_altered_or_of_an_earlier_generation() {
    let released = Released::open().await;
    let (key, token) = (released.store.links(), released.link("file").0);
    for index in 0..token.len() {
        let other_digit = if token[index..].starts_with('0') {
            "1"
        } else {
            "0"
        };
        let altered = [&token[..index], other_digit, &token[index + 1..]].concat();
        assert_eq!(key.resolve(&altered, ""), None);
    }
    let owner = ["namespace", "caller"].map(|name| released.links[name].as_str().unwrap());
    let next = key.clone().with_generations(&[(owner.join("/"), 1)].into());
    assert_eq!(next.resolve(token, ""), None);
}

#[tokio::test]
async fn a_commit_of_plain_files_keeps_the_format_and_the_older_entries() {
    let released = Released::open().await;
    let before = released.newest_manifest();
    let mut upload = released.store.begin(
        &released.snapshot().await,
        Quota::new(&Limits::default(), 1),
    );
    upload
        .put(
            Area::Files,
            FileName::new("later").unwrap(),
            b"new".as_slice(),
        )
        .await
        .unwrap();
    upload.commit().await.unwrap();

    let after = released.newest_manifest();
    assert_eq!(after["files"]["later"]["size"], 3);
    for member in ["format", "files", "directories", "outputs"] {
        fixture::assert_superset(&after[member], &before[member], member);
    }
}
