//! Erasing, and what writers that race it find.

use sandglass_crds::{Principal, Tenant};
use sandglass_store::{Area, Error, OnConflict, Owner, Scope, WorkspaceId};

use crate::{Fixture, collection::DAY, name, pattern};

fn user(id: &str) -> Principal {
    let tenant = Tenant {
        namespace: "team".into(),
        caller: Some("app".into()),
    };
    Principal {
        tenant,
        user: Some(id.into()),
    }
}

#[tokio::test]
async fn an_open_transaction_fails_and_the_workspace_starts_anew() {
    let mut fixture = Fixture::new().await;
    let (files, packages) = (fixture.id, fixture.id.packages());
    for id in [packages, files] {
        fixture.id = id;
        fixture.upload("old", "1").await.unwrap();
    }
    let mut open = fixture
        .store
        .begin(&fixture.snapshot().await, fixture.quota);
    open.put(Area::Files, name("late"), &pattern(5 << 20))
        .await
        .unwrap();

    fixture
        .store
        .erase(Scope::Conversation(files))
        .await
        .unwrap();
    assert!(matches!(open.commit().await, Err(Error::Erased)));
    assert!(
        !fixture
            .store
            .holds(Scope::Conversation(files))
            .await
            .unwrap()
    );
    assert_eq!(fixture.objects("manifests").len(), 2, "one marker for each");
    let after = fixture.upload("new", "2").await.unwrap().snapshot;
    assert_eq!((after.epoch(), after.commits()), (2, 1));
    assert_eq!(fixture.listing().await, "new=2");
}

#[tokio::test]
async fn a_damaged_manifest_and_a_killed_servers_leftovers_are_erased_too() {
    let fixture = Fixture::new().await;
    fixture.upload("old", "1").await.unwrap();
    std::fs::write(&fixture.objects("manifests")[0], "{").unwrap();
    std::fs::write(
        fixture.objects("blobs")[0].with_file_name("1-half-written#1"),
        "1",
    )
    .unwrap();
    fixture
        .store
        .erase(Scope::Conversation(fixture.id))
        .await
        .unwrap();
    assert_eq!(fixture.objects("blobs").len(), 0);
    assert!(fixture.snapshot().await.is_new());
}

#[tokio::test]
async fn an_epoch_outlasts_every_link_that_it_voids() {
    let mut fixture = Fixture::new().await;
    let (of_caller, of_user) = (fixture.id, WorkspaceId::of(&user("ana"), "chat"));
    for id in [of_user, of_caller] {
        fixture.id = id;
        fixture.upload("old", "1").await.unwrap();
        fixture.store.erase(Scope::Conversation(id)).await.unwrap();
    }
    fixture.upload("new", "2").await.unwrap();
    for days in [31, 32, 33, 400, 401] {
        fixture.collect_after(DAY * days).await;
    }
    assert_eq!(
        fixture.snapshot().await.epoch(),
        2,
        "its links never expire"
    );
    assert_eq!(
        fixture.objects("users").len(),
        0,
        "a user's links have expired long since"
    );
}

#[tokio::test]
async fn conversations_are_listed_for_their_owner_until_they_expire_or_are_erased() {
    let mut fixture = Fixture::new().await;
    let (store, [ana, ben]) = (fixture.store.clone(), ["ana", "ben"].map(user));
    for (principal, conversation) in [(&ana, "a/b"), (&ana, "ü"), (&ben, "c")] {
        store.register(principal, conversation).await.unwrap();
        fixture.id = WorkspaceId::of(principal, conversation);
        fixture.upload("f", "12").await.unwrap();
    }
    let count = async |principal| {
        store
            .conversations(Owner::of(principal), None, 9)
            .await
            .unwrap()
            .ids
            .len()
    };
    let app = ana.whole_tenant();
    assert_eq!(
        [count(&ana).await, count(&ben).await, count(&app).await],
        [2, 1, 0]
    );
    assert_eq!(
        store.stored_bytes_of_all().await.unwrap()[&Owner::of(&app)],
        6
    );

    store.erase(Scope::User(Owner::of(&ana))).await.unwrap();
    assert_eq!(
        store.users(Owner::of(&app), None, 9).await.unwrap().ids,
        ["ben"]
    );
    assert_eq!(store.stored_bytes(Owner::of(&app)).await.unwrap(), Some(2));
    fixture.collect_after(DAY * 31).await;
    fixture.collect_after(DAY * 31).await;
    assert_eq!([count(&ana).await, count(&ben).await], [0, 0]);
}

#[tokio::test]
async fn a_file_that_both_sides_changed_is_kept_twice_or_refused() {
    let fixture = Fixture::new().await;
    let base = fixture.upload("a.txt", "base").await.unwrap().snapshot;
    fixture.upload("a.txt", "other").await.unwrap();
    fixture
        .upload("a.conflict-1.txt/inside", "taken")
        .await
        .unwrap();
    let commit = async |policy| {
        let mut run = fixture.store.begin(&base, fixture.quota);
        run.on_conflict(policy);
        run.put(Area::Files, name("a.txt"), b"run").await.unwrap();
        run.commit().await
    };
    assert!(matches!(
        commit(OnConflict::Fail).await,
        Err(Error::Conflict)
    ));
    assert_eq!(
        commit(OnConflict::KeepBoth).await.unwrap().set_aside,
        [name("a.conflict-2.txt")]
    );
    // As when a new leader commits the same run again.
    assert_eq!(commit(OnConflict::KeepBoth).await.unwrap().set_aside, []);
    assert_eq!(
        fixture.listing().await,
        "a.conflict-1.txt/inside=taken a.conflict-2.txt=other a.txt=run"
    );
}
