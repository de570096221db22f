//! A chained CNI plugin that notes which Pod has which address. The notes are files, so the
//! enforcer finds them again after a restart.

use std::{
    env, fs, io,
    net::Ipv4Addr,
    path::Path,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const FOLDER: &str = "/run/attachments";

#[derive(Deserialize, Serialize)]
pub struct Attachment {
    pub pod_uid: String,
    pub address: Ipv4Addr,
    since: SystemTime,
}

impl Attachment {
    pub fn age(&self) -> Duration {
        self.since.elapsed().unwrap_or_default()
    }
}

/// In the order of their addresses, so that the same Pods give the same rules.
pub fn attachments() -> Result<Vec<Attachment>> {
    // A file that is being written or removed just now is followed by a sync of its own.
    let mut all: Vec<Attachment> = fs::read_dir(FOLDER)?
        .filter_map(|entry| serde_json::from_slice(&fs::read(entry.ok()?.path()).ok()?).ok())
        .collect();
    all.sort_by_key(|attachment| attachment.address);
    Ok(all)
}

pub fn run() -> Result<()> {
    let config: Value = serde_json::from_reader(io::stdin().lock())?;
    let file = || env::var("CNI_CONTAINERID").map(|id| Path::new(FOLDER).join(id));
    match env::var("CNI_COMMAND")?.as_str() {
        "ADD" => {
            let result = &config["prevResult"];
            fs::write(
                file()?,
                serde_json::to_vec(&attachment(&env::var("CNI_ARGS")?, result)?)?,
            )?;
            super::sync()?;
            println!("{result}");
        }
        // The runtime deletes more than once.
        "DEL" if fs::exists(file()?)? => {
            fs::remove_file(file()?)?;
            super::sync()?;
        }
        "VERSION" => println!(
            "{}",
            json!({"cniVersion": "0.4.0", "supportedVersions": ["0.4.0"]})
        ),
        _ => {}
    }
    Ok(())
}

fn attachment(arguments: &str, result: &Value) -> Result<Attachment> {
    let uid = arguments
        .split(';')
        .find_map(|pair| pair.strip_prefix("K8S_POD_UID="));
    let address = result["ips"][0]["address"]
        .as_str()
        .and_then(|cidr| cidr.split('/').next());
    Ok(Attachment {
        pod_uid: uid.context("the runtime named no Pod")?.to_owned(),
        address: address
            .context("the previous plugin gave no address")?
            .parse()?,
        since: SystemTime::now(),
    })
}
