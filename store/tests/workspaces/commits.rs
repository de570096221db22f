//! Atomicity, and writers who overlap.

use std::{
    fs,
    sync::mpsc::{self, TryRecvError::Empty},
    thread,
};

use futures::future::try_join_all;
use sandglass_store::{Area, Error, NewFile, Snapshot};

use crate::{Fixture, name, pattern};

#[tokio::test]
async fn an_interrupted_write_leaves_the_old_version() {
    let fixture = Fixture::new().await;
    fixture.upload("f", "old").await.unwrap();
    let mut upload = fixture
        .store
        .begin(&fixture.snapshot().await, fixture.quota);
    upload.put(Area::Files, name("whole"), b"1").await.unwrap();
    upload
        .start_file(NewFile::new(Area::Files, name("f"), None))
        .unwrap();
    upload.write(&pattern(9 << 20)).await.unwrap();
    assert!(matches!(upload.commit().await, Err(Error::OutOfOrder(_))));
    assert_eq!(fixture.listing().await, "f=old");
}

#[tokio::test]
async fn rewriting_the_same_content_is_no_change() {
    let fixture = Fixture::new().await;
    fixture.upload("f", "same").await.unwrap();
    assert!(
        fixture
            .upload("f", "same")
            .await
            .unwrap()
            .changed
            .is_empty()
    );
    assert_eq!(
        (
            fixture.objects("manifests").len(),
            fixture.objects("blobs").len()
        ),
        (1, 1)
    );
    assert_eq!(
        fixture.upload("f", "SAME").await.unwrap().changed[0].0,
        name("f")
    );
}

#[tokio::test]
async fn a_run_is_rebased_onto_uploads_made_meanwhile() {
    let fixture = Fixture::new().await;
    for file in ["deleted", "replaced", "becomes-folder", "both", "untouched"] {
        fixture.upload(file, "0").await.unwrap();
    }
    let mut run = fixture
        .store
        .begin(&fixture.snapshot().await, fixture.quota);
    for file in [
        "new",
        "replaced",
        "both",
        "untouched",
        "folder/inside",
        "file",
    ] {
        fixture.upload(file, "upload").await.unwrap();
    }
    for file in ["deleted", "replaced", "becomes-folder"] {
        run.remove(name(file));
    }
    for file in ["becomes-folder/x", "both", "folder", "file/inside"] {
        run.put(Area::Files, name(file), b"run").await.unwrap();
    }
    run.put(Area::Files, name("untouched"), b"0").await.unwrap();

    let committed = run.commit().await.unwrap();
    assert_eq!(committed.clashes, [name("file/inside"), name("folder")]);
    assert_eq!(committed.overwritten, [name("both")]);
    let changed: Vec<_> = committed
        .changed
        .iter()
        .map(|(name, _)| name.as_str())
        .collect();
    assert_eq!(changed, ["becomes-folder/x", "both"]);
    assert_eq!(
        fixture.listing().await,
        "becomes-folder/x=run both=run file=upload folder/inside=upload new=upload replaced=upload \
         untouched=upload"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn simultaneous_commits_all_land() {
    let fixture = Fixture::new().await;
    let names: Vec<_> = (0..24).map(|index| format!("f{index}")).collect();
    try_join_all(names.iter().map(|file| fixture.upload(file, file)))
        .await
        .unwrap();
    let files = fixture.read_all(&fixture.snapshot().await).await;
    assert_eq!(
        files,
        names
            .into_iter()
            .map(|file| (file.clone(), file.into_bytes()))
            .collect()
    );
}

#[tokio::test]
async fn a_workspace_taken_for_new_loses_nothing() {
    let fixture = Fixture::new().await;
    fixture.upload("a", "1").await.unwrap();
    let mut run = fixture
        .store
        .begin(&Snapshot::empty(fixture.id), fixture.quota);
    run.put(Area::Files, name("b"), b"2").await.unwrap();
    run.commit().await.unwrap();
    assert_eq!(fixture.listing().await, "a=1 b=2");
}

#[tokio::test]
async fn a_conditional_write_fails_only_if_its_own_file_has_changed() {
    let fixture = Fixture::new().await;
    let base = fixture
        .upload("a", "1")
        .await
        .unwrap()
        .snapshot
        .narrowed_to(&name("a"));
    let edit = async |content: &str| {
        let mut edit = fixture.store.begin(&base, fixture.quota);
        edit.require_unchanged(name("a"));
        edit.put(Area::Files, name("a"), content.as_bytes())
            .await
            .unwrap();
        edit.commit().await
    };
    fixture.upload("b", "1").await.unwrap();
    edit("2").await.unwrap();
    assert!(matches!(edit("3").await, Err(Error::Conflict)));
    assert_eq!(fixture.listing().await, "a=2 b=1");
    fixture.delete("a").await;
    assert!(matches!(edit("4").await, Err(Error::Conflict)));
}

#[tokio::test(flavor = "multi_thread")]
async fn readers_share_a_large_manifest_and_see_every_change_to_it() {
    let fixture = Fixture::new().await;
    let mut run = fixture
        .store
        .begin(&fixture.snapshot().await, fixture.quota);
    for index in 0..5000 {
        run.put(Area::Files, name(&format!("many/{index}")), b"1")
            .await
            .unwrap();
    }
    run.commit().await.unwrap();

    let replica = crate::options(&fixture.folder)
        .open()
        .await
        .unwrap()
        .unwrap();
    let (first, second) = tokio::join!(replica.snapshot(fixture.id), replica.snapshot(fixture.id));
    assert!(std::ptr::eq(
        first.unwrap().files(),
        second.unwrap().files()
    ));
    let (a, b) = tokio::join!(fixture.upload("a", "1"), fixture.upload("b", "2"));
    assert!(a.is_ok() && b.is_ok());
    assert_eq!(
        replica.snapshot(fixture.id).await.unwrap().files().len(),
        5002
    );
}

#[tokio::test]
async fn an_upload_survives_the_removal_of_its_empty_folder() {
    let fixture = Fixture::new().await;
    fixture.upload("f", "first").await.unwrap();
    let folder = fixture.objects("blobs")[0].parent().unwrap().to_owned();
    for round in 0..400 {
        fs::remove_dir_all(&folder).unwrap();
        // Removes the folder just after the upload has made it, as the deletion of an abandoned blob can.
        let (uploading, uploaded) = mpsc::channel::<()>();
        let folder = folder.clone();
        let remover = thread::spawn(move || {
            while fs::remove_dir(&folder).is_err() && uploaded.try_recv() == Err(Empty) {}
        });
        fixture.upload("f", round.to_string()).await.unwrap();
        drop(uploading);
        remover.join().unwrap();
        assert_eq!(fixture.listing().await, format!("f={round}"));
    }
}
