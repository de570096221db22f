//! What goes in comes out.

use std::collections::BTreeMap;

use sandglass_store::{Area, Error, MAX_OUTPUTS, NewFile};

use crate::{Fixture, name, pattern};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

#[tokio::test]
async fn files_of_every_size_come_back_whole_and_in_ranges() {
    let fixture = Fixture::new().await;
    let sizes = [
        0,
        1,
        128 * KIB,
        128 * KIB + 1,
        4 * MIB - 1,
        4 * MIB,
        4 * MIB + 1,
        9 * MIB,
        7,
    ];
    let files: BTreeMap<_, _> = sizes
        .map(|size| (format!("año #{size}/50%.bin"), pattern(size)))
        .into();
    let mut run = fixture
        .store
        .begin(&fixture.snapshot().await, fixture.quota);
    for (file, content) in &files {
        run.start_file(NewFile::new(Area::Files, name(file), None))
            .unwrap();
        for chunk in content.chunks(65_537) {
            run.write(chunk).await.unwrap();
        }
        run.finish_file().await.unwrap();
    }
    assert_eq!(run.commit().await.unwrap().changed.len(), sizes.len());

    let snapshot = fixture.snapshot().await;
    assert!(fixture.read_all(&snapshot).await == files);
    for (file, content) in &files {
        let size = content.len();
        for (start, end) in [
            (0, size),
            (size / 3, size / 2),
            (size.saturating_sub(2), size + 5),
            (size, size),
        ] {
            let stored = &snapshot.files()[&name(file)];
            let read = fixture
                .store
                .read_to_vec(&snapshot, stored, start as u64..end as u64)
                .await
                .unwrap();
            assert!(
                read == content[start..end.min(size)],
                "{file} {start}..{end}"
            );
        }
    }
}

#[tokio::test]
async fn small_files_share_blobs() {
    let fixture = Fixture::new().await;
    let files: BTreeMap<_, _> = (0..1000)
        .map(|index| (format!("f{index}"), pattern(2000 + index)))
        .collect();
    let mut run = fixture
        .store
        .begin(&fixture.snapshot().await, fixture.quota);
    for (file, content) in &files {
        run.put(Area::Files, name(file), content).await.unwrap();
    }
    run.commit().await.unwrap();
    assert_eq!(fixture.objects("blobs").len(), 3);
    assert!(fixture.read_all(&fixture.snapshot().await).await == files);
}

#[tokio::test]
async fn time_mode_and_empty_folders_are_kept() {
    let fixture = Fixture::new().await;
    let modified = "2020-02-03T04:05:06.789Z".parse().unwrap();
    let mut run = fixture
        .store
        .begin(&fixture.snapshot().await, fixture.quota);
    run.start_file(NewFile {
        modified,
        executable: true,
        ..NewFile::new(Area::Files, name("x"), None)
    })
    .unwrap();
    run.finish_file().await.unwrap();
    run.set_directories([name("out/empty")]);
    run.commit().await.unwrap();

    let snapshot = fixture.snapshot().await;
    let file = &snapshot.files()[&name("x")];
    assert_eq!((file.modified, file.executable), (modified, true));
    assert_eq!(
        file.sha256,
        "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    );
    assert_eq!(*snapshot.directories(), [name("out/empty")].into());
}

#[tokio::test]
async fn the_newest_saved_outputs_are_kept_apart_from_the_files() {
    let fixture = Fixture::new().await;
    for index in 0..=MAX_OUTPUTS {
        let mut run = fixture
            .store
            .begin(&fixture.snapshot().await, fixture.quota);
        run.put(Area::Outputs, name(&format!("{index}.txt")), b"long")
            .await
            .unwrap();
        assert!(run.commit().await.unwrap().changed.is_empty());
    }
    let snapshot = fixture.snapshot().await;
    assert!(snapshot.files().is_empty());
    assert!(snapshot.get(Area::Outputs, &name("0.txt")).is_none());
    let output = snapshot.get(Area::Outputs, &name("1.txt")).unwrap();
    assert_eq!(
        fixture
            .store
            .read_to_vec(&snapshot, output, 0..9)
            .await
            .unwrap(),
        b"long"
    );
}

#[tokio::test]
async fn a_file_of_another_size_than_announced_fails() {
    let fixture = Fixture::new().await;
    for content in [&b"ab"[..], b"abcd"] {
        let mut upload = fixture
            .store
            .begin(&fixture.snapshot().await, fixture.quota);
        upload
            .start_file(NewFile::new(Area::Files, name("f"), Some(3)))
            .unwrap();
        let result = upload.write(content).await.and(upload.finish_file().await);
        assert!(
            matches!(result, Err(Error::WrongSize { declared: 3, .. })),
            "{result:?}"
        );
    }
}

#[tokio::test]
async fn a_blob_that_was_cut_short_is_an_error_and_not_a_short_file() {
    let fixture = Fixture::new().await;
    let snapshot = fixture.upload("f", "0123456789").await.unwrap().snapshot;
    std::fs::write(&fixture.objects("blobs")[0], "01234").unwrap();
    let error = fixture
        .store
        .read_to_vec(&snapshot, &snapshot.files()[&name("f")], 0..10)
        .await
        .unwrap_err();
    assert!(
        error.detail().contains("shorter than its manifest"),
        "{error:?}"
    );
}
