//! A conversation for a single run, whose inputs are files of the requester's other conversations.
//!
//! The inputs are copied in before the run and removed after it. So the originals never change, and a file that many
//! runs read is stored once in the end.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::TryStreamExt;
use sandglass_crds::{FileName, OutputFile};
use sandglass_store::{Area, File, MAX_BUFFER_BYTES, NewFile, Snapshot};

use super::{
    by_id::{IdentifiedFile, identify},
    names::file_name,
    service::Workspaces,
};
use crate::{caller::Requester, error::Error};

const MAX_INPUTS: usize = 1000;
/// How long a copy waits for a share of the uploads' buffers.
const QUEUE_TIME: Duration = Duration::from_secs(30);

/// A file that a run is to find in `/data`.
pub struct Input {
    /// The conversation that has the file.
    pub conversation: String,
    /// As in [`IdentifiedFile`].
    pub id: String,
    /// The name under which the run finds it.
    pub name: String,
    /// What the run does to it is not kept.
    pub is_read_only: bool,
}

#[derive(Default)]
pub struct CopiedInputs {
    /// The names of the inputs that do not exist. They are left out, and the others are copied.
    pub missing: Vec<FileName>,
    writable: BTreeSet<FileName>,
    read_only: BTreeSet<FileName>,
}

/// What a run left behind.
#[derive(Default)]
pub struct RunChanges {
    /// The files that it added or changed, which are now all that its conversation has.
    pub made: Vec<IdentifiedFile>,
    /// The inputs that it deleted.
    pub deleted: Vec<FileName>,
}

/// An input, and where its content is.
struct Found {
    snapshot: Snapshot,
    file: File,
}

impl Workspaces {
    /// Copies `inputs` into `conversation`, all or none.
    pub async fn copy_inputs(
        &self,
        requester: &Requester,
        conversation: &str,
        inputs: &[Input],
    ) -> Result<CopiedInputs, Error> {
        let mut copied = CopiedInputs::default();
        let mut sources = BTreeMap::new();
        for (source, wanted) in by_conversation(inputs)? {
            let snapshot = self.open(requester, source).await?;
            let files: BTreeMap<_, _> = identify(&snapshot).map(|it| (it.id.clone(), it)).collect();
            for (name, input) in wanted {
                let Some(original) = files.get(&input.id) else {
                    copied.missing.push(name);
                    continue;
                };
                let found = Found {
                    snapshot: snapshot.clone().narrowed_to(&original.name),
                    file: original.file.clone(),
                };
                sources.insert(name.clone(), found);
                if input.is_read_only {
                    copied.read_only.insert(name);
                } else {
                    copied.writable.insert(name);
                }
            }
        }
        if !sources.is_empty() {
            self.copy(requester, conversation, sources).await?;
        }
        Ok(copied)
    }

    /// Removes all from the run's conversation but `changed`, which are the files that its status lists.
    pub async fn keep_changes(
        &self,
        requester: &Requester,
        conversation: &str,
        inputs: &CopiedInputs,
        changed: &[OutputFile],
    ) -> Result<RunChanges, Error> {
        let snapshot = self.open(requester, conversation).await?;
        let is_kept = |name: &FileName| {
            !inputs.read_only.contains(name) && changed.iter().any(|it| it.name == name.as_str())
        };
        let mut transaction = self.store.begin(&snapshot, self.quota(requester));
        for name in snapshot.files().keys().filter(|name| !is_kept(name)) {
            transaction.remove(name.clone());
        }
        let is_deleted = |name: &&FileName| !snapshot.files().contains_key(*name);
        Ok(RunChanges {
            deleted: inputs.writable.iter().filter(is_deleted).cloned().collect(),
            made: identify(&transaction.commit().await?.snapshot).collect(),
        })
    }

    async fn copy(
        &self,
        requester: &Requester,
        conversation: &str,
        sources: BTreeMap<FileName, Found>,
    ) -> Result<(), Error> {
        let id = self.locate(requester, conversation)?;
        let bytes: u64 = sources.values().map(|found| found.file.size).sum();
        let tenant = id.owner().tenant();
        let buffer = (self.upload_buffers).acquire(&tenant, bytes.clamp(1, MAX_BUFFER_BYTES));
        let buffer = tokio::time::timeout(QUEUE_TIME, buffer).await;
        let _buffer = buffer.map_err(|_| Error::busy("uploads"))?;

        let before = self.visit(id).await?;
        let principal = requester.principal();
        self.store.register(&principal, conversation).await?;
        let mut transaction = self.store.begin(&before, self.quota(requester));
        for (name, Found { snapshot, file }) in sources {
            transaction.start_file(NewFile {
                modified: file.modified,
                executable: file.executable,
                ..NewFile::new(Area::Files, name, Some(file.size))
            })?;
            let mut content = self.store.read(&snapshot, &file, 0..file.size);
            while let Some(chunk) = content.try_next().await? {
                transaction.write(&chunk).await?;
            }
            transaction.finish_file().await?;
        }
        transaction.commit().await?;
        Ok(())
    }
}

type Wanted<'a> = BTreeMap<&'a str, Vec<(FileName, &'a Input)>>;

/// Of two inputs that cannot both be there, as their names are equal or one is the other's folder, the later stays.
fn by_conversation(inputs: &[Input]) -> Result<Wanted<'_>, Error> {
    if inputs.len() > MAX_INPUTS {
        return Err(Error::invalid(format!(
            "A run may be given at most {MAX_INPUTS} files, and this one names {}.",
            inputs.len()
        )));
    }
    let mut named: Vec<(FileName, &Input)> = Vec::new();
    for input in inputs {
        let name = file_name(&input.name)?;
        named.retain(|(earlier, _)| !earlier.clashes_with(&name));
        named.push((name, input));
    }
    let mut wanted = Wanted::new();
    for (name, input) in named {
        let of_conversation = wanted.entry(&input.conversation).or_default();
        of_conversation.push((name, input));
    }
    Ok(wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each of `inputs` is `CONVERSATION:NAME`, and so is each that stays.
    fn staying(inputs: &[&str]) -> Result<Vec<String>, String> {
        let input = |(conversation, name): (&str, &str)| Input {
            conversation: conversation.into(),
            id: String::new(),
            name: name.into(),
            is_read_only: false,
        };
        let inputs = inputs.iter().filter_map(|text| text.split_once(':'));
        let inputs: Vec<_> = inputs.map(input).collect();
        let wanted = by_conversation(&inputs).map_err(|error| error.message)?;
        let text = |(name, input): (FileName, &Input)| format!("{}:{name}", input.conversation);
        Ok(wanted.into_values().flatten().map(text).collect())
    }

    #[test]
    fn the_later_of_two_inputs_in_one_place_stays() {
        let inputs = [
            "1:a",
            "1:b",
            "1:c/d",
            "1:bb",
            "2:/mnt/data/a",
            "2:b/x",
            "3:c",
        ];
        assert_eq!(staying(&inputs).unwrap(), ["1:bb", "2:a", "2:b/x", "3:c"]);
    }

    #[test]
    fn inputs_are_refused_with_the_cause() {
        assert!(staying(&["1:../a"]).unwrap_err().contains("`..`"));
        let too_many = staying(&["1:a"; MAX_INPUTS + 1]).unwrap_err();
        assert!(too_many.contains("at most 1000"), "{too_many}");
    }
}
