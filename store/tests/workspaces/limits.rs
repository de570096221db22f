//! Past a limit there is an error that names it, and the earlier files are intact.

use sandglass_store::{Area, NewFile, WorkspaceId};

use crate::{Fixture, name};

#[tokio::test]
async fn a_workspace_has_a_size_and_a_count() {
    let mut fixture = Fixture::new().await;
    (fixture.quota.workspace_bytes, fixture.quota.workspace_files) = (6, 2);
    fixture.upload("a", "123").await.unwrap();
    fixture.upload("b", "456").await.unwrap();
    assert!(
        fixture
            .upload("b", "4567")
            .await
            .unwrap_err()
            .to_string()
            .contains("limit of 6 bytes")
    );
    assert!(
        fixture
            .upload("c", "")
            .await
            .unwrap_err()
            .to_string()
            .contains("limit of 2 files")
    );
    fixture.upload("b", "654").await.unwrap();

    let mut run = fixture
        .store
        .begin(&fixture.snapshot().await, fixture.quota);
    run.set_directories([name("empty")]);
    assert!(run.commit().await.unwrap_err().is_limit());
    assert_eq!(fixture.listing().await, "a=123 b=654");
}

#[tokio::test]
async fn what_cannot_fit_is_refused_before_its_content() {
    let fixture = Fixture::new().await;
    let mut run = fixture
        .store
        .begin(&fixture.snapshot().await, fixture.quota);
    for (area, limit) in [(Area::Files, "512 MiB"), (Area::Outputs, "10 MiB")] {
        let error = run
            .start_file(NewFile::new(area, name("f"), Some(u64::MAX)))
            .unwrap_err();
        assert!(error.to_string().contains(limit), "{error}");
    }
}

#[tokio::test]
async fn a_workspace_over_a_lowered_limit_can_shrink() {
    let mut fixture = Fixture::new().await;
    fixture.upload("a", "123").await.unwrap();
    fixture.upload("b", "456").await.unwrap();
    (
        fixture.quota.workspace_bytes,
        fixture.quota.workspace_files,
        fixture.quota.caller_bytes,
    ) = (1, 0, 1);
    fixture.delete("a").await;
    assert_eq!(fixture.listing().await, "b=456");
}

#[tokio::test]
async fn storage_is_counted_over_all_conversations_of_one_caller() {
    let mut fixture = Fixture::new().await;
    fixture.quota.caller_bytes = 10;
    let first = fixture.id;
    fixture.upload("a", "123456").await.unwrap();
    fixture.id = WorkspaceId::new("team", Some("bo"), "chat");
    fixture.upload("a", "1234567890").await.unwrap();

    let second = WorkspaceId::new("team", Some("ana"), "another chat");
    fixture.id = second;
    assert!(
        fixture
            .upload("b", "12345")
            .await
            .unwrap_err()
            .to_string()
            .contains("storage limit of 10 bytes")
    );
    fixture.upload("b", "1234").await.unwrap();
    fixture.id = first;
    fixture.delete("a").await;
    fixture.id = second;
    fixture.upload("c", "123456").await.unwrap();
}

#[tokio::test]
async fn replaced_content_and_empty_workspaces_count_towards_a_callers_footprint() {
    let mut fixture = Fixture::new().await;
    fixture.quota.caller_footprint_bytes = 100_000;
    let mut replacements = 0;
    let error = loop {
        match fixture.upload("a", &format!("{replacements:20000}")).await {
            Ok(_) if replacements < 10 => replacements += 1,
            other => break other.unwrap_err(),
        }
    };
    assert!(
        replacements >= 3 && error.to_string().contains("replaced or deleted"),
        "{replacements} {error}"
    );
    fixture.delete("a").await;

    let mut refused = 0;
    for conversation in 0..40 {
        fixture.id = WorkspaceId::new("team", Some("other"), &conversation.to_string());
        refused += usize::from(fixture.upload("empty", "").await.is_err());
    }
    assert!((10..20).contains(&refused), "{refused}");
}
