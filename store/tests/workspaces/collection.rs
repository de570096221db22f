//! Expiry and collection. Time passes by telling the collector a later `now`.

use std::time::Duration;

use jiff::Timestamp;
use sandglass_store::{Area, Collected, Error, Retention};

use crate::{Fixture, name, pattern};

pub const DAY: Duration = Duration::from_secs(24 * 3600);
const IDLE: Duration = Duration::from_secs(30 * 24 * 3600);

impl Fixture {
    pub async fn collect_after(&self, time: Duration) -> Collected {
        self.store
            .collect(Retention::new(IDLE), Timestamp::now() + time, |_| false)
            .await
            .expect("a pass")
    }

    /// A pass with no grace at all, which is the worst case for a writer.
    async fn collect_now(&self) -> Collected {
        let retention = Retention {
            idle: IDLE,
            grace: Duration::ZERO,
        };
        self.store
            .collect(retention, Timestamp::now(), |_| false)
            .await
            .expect("a pass")
    }
}

#[tokio::test]
async fn replaced_content_stays_for_its_readers_and_then_goes() {
    let fixture = Fixture::new().await;
    let old = fixture.upload("f", "old").await.unwrap().snapshot;
    fixture.upload("f", "new").await.unwrap();
    assert_eq!(
        fixture
            .collect_after(Duration::from_secs(60))
            .await
            .blobs_deleted,
        0
    );
    assert_eq!(fixture.read_all(&old).await["f"], b"old");

    assert_eq!(fixture.collect_after(DAY).await.bytes_deleted, 3);
    fixture.collect_after(DAY).await;
    assert_eq!(
        (
            fixture.objects("manifests").len(),
            fixture.objects("blobs").len()
        ),
        (1, 1)
    );
    assert_eq!(fixture.listing().await, "f=new");
}

#[tokio::test]
async fn a_deleted_file_leaves_the_pack_that_it_shared() {
    let fixture = Fixture::new().await;
    let mut run = fixture
        .store
        .begin(&fixture.snapshot().await, fixture.quota);
    for (file, content) in [("a", "1"), ("b", "secret"), ("c", "23")] {
        run.put(Area::Files, name(file), content.as_bytes())
            .await
            .unwrap();
    }
    run.commit().await.unwrap();
    fixture.delete("b").await;
    fixture.collect_after(DAY).await;
    fixture.collect_after(DAY).await;
    let blobs: Vec<_> = fixture
        .objects("blobs")
        .iter()
        .map(|blob| std::fs::read(blob).unwrap())
        .collect();
    assert_eq!(blobs, [b"123"]);
    assert_eq!(fixture.listing().await, "a=1 c=23");
}

#[tokio::test]
async fn an_idle_workspace_expires_says_so_and_is_forgotten_in_the_end() {
    let fixture = Fixture::new().await;
    fixture.upload("f", "1").await.unwrap();
    assert_eq!(fixture.collect_after(29 * DAY).await.expired, 0);
    assert_eq!(fixture.collect_after(31 * DAY).await.expired, 1);
    assert_eq!(fixture.collect_after(32 * DAY).await.blobs_deleted, 1);
    let snapshot = fixture.store.visit(fixture.id, IDLE).await.unwrap();
    assert!(snapshot.files().is_empty() && snapshot.expiry_notice().unwrap().contains("expired"));

    fixture.collect_after(400 * DAY).await;
    assert!(fixture.objects("manifests").is_empty());
}

#[tokio::test]
async fn writing_revives_an_expired_workspace() {
    let fixture = Fixture::new().await;
    fixture.upload("old", "1").await.unwrap();
    fixture.collect_after(31 * DAY).await;
    assert_eq!(
        fixture.upload("new", "2").await.unwrap().snapshot.expired(),
        None
    );
    assert_eq!(fixture.listing().await, "new=2");
}

#[tokio::test]
async fn a_visit_puts_off_expiry_and_seldom_writes() {
    let fixture = Fixture::new().await;
    fixture.upload("f", "1").await.unwrap();
    fixture.store.visit(fixture.id, IDLE).await.unwrap();
    assert_eq!(fixture.objects("manifests").len(), 1);

    let before_the_visit = Timestamp::now();
    fixture
        .store
        .visit(fixture.id, Duration::ZERO)
        .await
        .unwrap();
    let pass = fixture
        .store
        .collect(Retention::new(IDLE), before_the_visit + IDLE, |_| false)
        .await;
    assert_eq!(pass.unwrap().expired, 0);
}

#[tokio::test]
async fn a_workspace_with_a_run_in_progress_is_left_alone() {
    let fixture = Fixture::new().await;
    fixture.upload("f", "1").await.unwrap();
    let later = Timestamp::now() + 31 * DAY;
    fixture
        .store
        .collect(Retention::new(IDLE), later, |id| id == fixture.id)
        .await
        .unwrap();
    assert_eq!(fixture.listing().await, "f=1");
}

#[tokio::test]
async fn a_commit_whose_blobs_were_collected_fails() {
    let fixture = Fixture::new().await;
    let mut slow = fixture
        .store
        .begin(&fixture.snapshot().await, fixture.quota);
    // Of three blobs, the first is durable by the time that the third is begun.
    slow.put(Area::Files, name("slow"), &pattern(9 << 20))
        .await
        .unwrap();
    assert!(fixture.collect_now().await.blobs_deleted > 0);
    assert!(matches!(slow.commit().await, Err(Error::TooSlow)));
    fixture.upload("next", "1").await.unwrap();
    assert_eq!(fixture.listing().await, "next=1");
}

#[tokio::test(flavor = "multi_thread")]
async fn no_acknowledged_commit_is_lost_to_a_collector_without_grace() {
    let fixture = Fixture::new().await;
    let write = async |writer: u32| {
        for index in 0..15 {
            let file = format!("{writer}-{index}");
            while fixture
                .upload(&file, &file)
                .await
                .and(fixture.upload("churn", &file).await)
                .is_err()
            {}
        }
    };
    let collect = async {
        loop {
            fixture.collect_now().await;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        _ = futures::future::join_all([write(0), write(1), write(2)]) => {}
        () = collect => {}
    }
    let mut files = fixture.read_all(&fixture.snapshot().await).await;
    files.remove("churn");
    assert_eq!(files.len(), 45);
    assert!(
        files
            .iter()
            .all(|(name, content)| name.as_bytes() == content)
    );
}

#[tokio::test]
async fn packages_last_as_long_as_their_conversation() {
    let mut fixture = Fixture::new().await;
    let conversation = fixture.id;
    fixture.id = conversation.packages();
    fixture.upload("library", "code").await.unwrap();
    let installed = Timestamp::now();
    fixture.id = conversation;
    fixture.upload("data", "later").await.unwrap();

    let pass = fixture
        .store
        .collect(Retention::new(IDLE), installed + IDLE, |_| false);
    assert_eq!(pass.await.unwrap().expired, 0);
    assert_eq!(fixture.collect_after(IDLE + DAY).await.expired, 2);
}
