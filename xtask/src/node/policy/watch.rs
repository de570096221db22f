//! List and watch through `kubectl --raw`, which only copies bytes. A Kubernetes client of our own
//! would add minutes to the first `cargo xtask`.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader},
    process::Stdio,
    sync::mpsc::SyncSender,
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use serde::{Deserialize, de::DeserializeOwned};

use super::objects::{Metadata, Object};
use crate::{command, shell::Run};

const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub enum Change<T> {
    All(Vec<T>),
    Put(T),
    Gone(T),
}

impl<S> Change<Object<S>> {
    /// The objects are kept by UID.
    pub fn apply(self, objects: &mut BTreeMap<String, Object<S>>) {
        let keyed = |object: Object<S>| (object.metadata.uid.clone(), object);
        match self {
            Self::All(all) => *objects = all.into_iter().map(keyed).collect(),
            Self::Put(object) => objects.extend([keyed(object)]),
            Self::Gone(object) => drop(objects.remove(&object.metadata.uid)),
        }
    }
}

#[derive(Deserialize)]
struct List<T> {
    metadata: Metadata,
    items: Vec<T>,
}

#[derive(Deserialize)]
#[serde(tag = "type", content = "object", rename_all = "UPPERCASE")]
enum Line<T> {
    Added(T),
    Modified(T),
    Deleted(T),
}

struct Watch<T, E> {
    path: &'static str,
    sender: SyncSender<E>,
    wrap: fn(Change<T>) -> E,
}

/// Sends the objects at `path` before it returns, and every change to them from then on.
pub fn start<T: DeserializeOwned + 'static, E: Send + 'static>(
    path: &'static str,
    sender: SyncSender<E>,
    wrap: fn(Change<T>) -> E,
) -> Result<()> {
    let watch = Watch { path, sender, wrap };
    let mut listed = Ok(watch.list()?);
    thread::spawn(move || {
        loop {
            if let Err(error) = listed.and_then(|version| watch.follow(&version)) {
                eprintln!("watching {path}: {error:#}");
                thread::sleep(RETRY_PAUSE);
            }
            listed = watch.list();
        }
    });
    Ok(())
}

impl<T: DeserializeOwned, E> Watch<T, E> {
    fn list(&self) -> Result<String> {
        let list: List<T> =
            serde_json::from_str(&command!("kubectl", "get", "--raw", self.path).text()?)?;
        self.send(Change::All(list.items))?;
        Ok(list.metadata.resource_version)
    }

    fn follow(&self, version: &str) -> Result<()> {
        let url = format!("{}?watch=true&resourceVersion={version}", self.path);
        let mut kubectl = command!("kubectl", "get", "--raw", url)
            .stdout(Stdio::piped())
            .spawn()?;
        let lines = BufReader::new(kubectl.stdout.take().context("no output to read")?).lines();
        let ended = lines
            .into_iter()
            .try_for_each(|line| match serde_json::from_str(&line?)? {
                Line::Added(object) | Line::Modified(object) => self.send(Change::Put(object)),
                Line::Deleted(object) => self.send(Change::Gone(object)),
            });
        kubectl.kill()?;
        kubectl.wait()?;
        ended
    }

    fn send(&self, change: Change<T>) -> Result<()> {
        self.sender
            .send((self.wrap)(change))
            .ok()
            .context("the enforcer has stopped")
    }
}
