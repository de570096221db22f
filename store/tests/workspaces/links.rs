//! Symbolic links are kept as text, and followed only within the workspace.

use jiff::Timestamp;
use sandglass_store::{Committed, Error, MAX_LINK_TARGET_BYTES, Result, Unresolved};

use crate::{Fixture, name};

impl Fixture {
    async fn link(&self, links: &[(&str, &str)]) -> Result<Committed> {
        let mut run = self.store.begin(&self.snapshot().await, self.quota);
        for (link, target) in links {
            run.put_link(name(link), (*target).into(), Timestamp::now())?;
        }
        run.commit().await
    }

    fn newest_manifest(&self) -> serde_json::Value {
        let newest = self
            .objects("manifests")
            .into_iter()
            .max()
            .expect("a manifest");
        serde_json::from_slice(&std::fs::read(newest).expect("it is readable")).expect("it is JSON")
    }
}

#[tokio::test]
async fn a_link_is_a_change_whenever_its_target_is() {
    let fixture = Fixture::new().await;
    fixture.upload("l", "a").await.unwrap();
    for (target, changes) in [("a", 1), ("a", 0), ("/etc/passwd", 1)] {
        assert_eq!(
            fixture.link(&[("l", target)]).await.unwrap().changed.len(),
            changes,
            "{target}"
        );
        assert_eq!(
            fixture.snapshot().await.files()["l"].link.as_deref(),
            Some(target)
        );
        assert_eq!(fixture.listing().await, "l=");
    }
    assert_eq!(
        fixture.upload("l", "").await.unwrap().changed[0].1.link,
        None
    );
}

#[tokio::test]
async fn only_a_manifest_with_a_link_has_format_2() {
    let fixture = Fixture::new().await;
    fixture.upload("a", "1").await.unwrap();
    assert_eq!(fixture.newest_manifest()["format"], 1);
    assert_eq!(fixture.newest_manifest()["files"]["a"].get("link"), None);
    fixture.link(&[("l", "a")]).await.unwrap();
    assert_eq!(fixture.newest_manifest()["format"], 2);
    fixture.delete("l").await;
    assert_eq!(fixture.newest_manifest()["format"], 1);
}

#[tokio::test]
async fn links_count_as_files_and_their_targets_are_bounded() {
    let mut fixture = Fixture::new().await;
    let longest = "x".repeat(MAX_LINK_TARGET_BYTES);
    for target in ["", "a\0", &format!("{longest}x")] {
        assert!(matches!(
            fixture.link(&[("l", target)]).await,
            Err(Error::LinkTarget)
        ));
    }
    let names: Vec<_> = (0..4200).map(|index| format!("l{index}")).collect();
    let links: Vec<_> = names
        .iter()
        .map(|link| (link.as_str(), longest.as_str()))
        .collect();
    assert!(matches!(
        fixture.link(&links).await,
        Err(Error::NameBytes(_))
    ));
    fixture.link(&links[..200]).await.unwrap();
    assert!(
        fixture
            .link(&links[200..])
            .await
            .unwrap_err()
            .to_string()
            .contains("limit of 16 MiB")
    );

    fixture.quota.workspace_files = 200;
    assert!(matches!(
        fixture.link(&[("more", "a")]).await,
        Err(Error::WorkspaceFiles(200))
    ));
}

#[tokio::test]
async fn links_are_followed_as_linux_would_but_never_out_of_the_workspace() {
    let fixture = Fixture::new().await;
    fixture.upload("lib/deep/x", "1").await.unwrap();
    let links = [
        ("bin/x", "../lib/deep/x"),
        ("chain", "./bin//x"),
        ("deep", "lib/deep/"),
        ("up", "deep/../deep/x"),
        ("absolute", "/data/lib"),
        ("bin/mounted", "/mnt/data/chain"),
        ("bin/top", ".."),
        ("root", "/data"),
        ("new", "lib/new"),
        ("passwd", "/etc/passwd"),
        ("indirect", "passwd"),
        ("similar", "/database/lib"),
        ("bin/climb", "../../etc"),
        ("through", "bin/top/.."),
        ("back", "/data/../etc"),
        ("gap", "missing/../lib"),
        ("itself", "itself"),
        ("growing", "growing/growing"),
    ];
    let snapshot = fixture.link(&links).await.unwrap().snapshot;
    let inside = |path| Ok(Some(name(path)));
    let outside = |link| Err(Unresolved::Outside(name(link)));
    for (path, expected) in [
        ("lib/deep/x", inside("lib/deep/x")),
        ("chain", inside("lib/deep/x")),
        ("deep/x", inside("lib/deep/x")),
        ("up", inside("lib/deep/x")),
        ("absolute/deep/x", inside("lib/deep/x")),
        ("bin/mounted", inside("lib/deep/x")),
        ("root/bin/top/lib", inside("lib")),
        ("bin/top", Ok(None)),
        ("new", inside("lib/new")),
        ("indirect", outside("passwd")),
        ("similar", outside("similar")),
        ("bin/climb/passwd", outside("bin/climb")),
        ("through", outside("bin/top")),
        ("back", outside("back")),
        ("gap", Err(Unresolved::Dangling(name("gap")))),
        ("itself", Err(Unresolved::Loop(name("itself")))),
        ("growing", Err(Unresolved::Loop(name("growing")))),
    ] {
        assert_eq!(snapshot.resolve(&name(path)), expected, "{path}");
    }
    assert_eq!(
        snapshot.resolve_folders(&name("root/passwd")),
        Ok(name("passwd"))
    );
    assert_eq!(
        snapshot.resolve_folders(&name("deep/y")),
        Ok(name("lib/deep/y"))
    );
    assert_eq!(
        snapshot.resolve_folders(&name("passwd/y")),
        Err(Unresolved::Outside(name("passwd")))
    );
}
