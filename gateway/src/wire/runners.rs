//! The languages, and what can be done with them here.

use kube::ResourceExt;
use sandglass_core::{Offer, runs::runner_of};
use sandglass_crds::{Package, Runner, VariableStyle, names::READY};
use schemars::JsonSchema;
use serde::Serialize;

use super::schema::Schema;

#[derive(Serialize, JsonSchema)]
pub struct Listing {
    /// The languages that this caller may use.
    runners: Vec<Language>,
    /// The limits on this caller.
    limits: Limits,
    /// Stored programs.
    snippets: Vec<Snippet>,
    /// Whether a run may ask for network.
    network: bool,
    /// All that network reaches for this caller, each as host:port.
    hosts: Option<Vec<String>>,
    /// Where packages can be installed from.
    #[serde(rename = "packageIndexes")]
    package_indexes: Option<Vec<String>>,
}

/// A language.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Language {
    /// The name to pass as language.
    language: String,
    /// Other names that work.
    aliases: Vec<String>,
    /// The language's version.
    version: Option<String>,
    /// What to know when writing for it.
    description: Option<String>,
    /// The container image.
    image: String,
    /// What is installed.
    packages: Vec<Package>,
    /// Further packages that the administrator has installed.
    added_packages: Option<Vec<String>>,
    /// The default name of the file that holds the code.
    entrypoint: String,
    /// Native: as variables of the language. Json: in the file that $SANDGLASS_VARIABLES names.
    variables: VariableStyle,
    /// CPU, in thousandths of a core.
    cpu_millis: u32,
    /// The default memory limit in MiB.
    memory_mb: u32,
    /// Whether its sandboxes are starting as they should.
    ready: bool,
    /// Why it is not ready.
    message: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Limits {
    /// The time limit of a run that names none.
    default_timeout_seconds: u32,
    /// The largest timeout_seconds.
    max_timeout_seconds: u32,
    /// The largest timeout_seconds with background, where that is allowed.
    max_background_seconds: Option<u32>,
    /// The largest memory_mb.
    max_memory_mb: u32,
    /// Processes and threads in a run.
    processes: u32,
    /// Open files in a process.
    open_files: u32,
    /// The least size of /tmp, which grows with memory.
    tmp_mb: u32,
    /// Code, stdin, variables and additional files together.
    request_bytes: usize,
    /// Each output stream in a result.
    output_chars: usize,
    /// This caller's rate.
    runs_per_minute: u32,
    /// This caller's runs at one time. Further ones wait.
    concurrent_runs: u32,
    /// One upload in a tool call, where files are kept.
    upload_mb: Option<u32>,
    /// One conversation's files.
    workspace_mb: Option<u32>,
    /// The files and links in one conversation.
    workspace_files: Option<u32>,
}

/// A snippet.
#[derive(Serialize, JsonSchema)]
struct Snippet {
    /// The name to pass as snippet_name, with or without its extension.
    name: String,
    /// Its language.
    language: String,
}

impl Listing {
    /// The schema of `T`, which has a listing's fields. The limits on files are there exactly when files are kept.
    pub fn schema_within<T: JsonSchema>(offer: &Offer) -> Schema {
        let on_files = ["uploadMb", "workspaceMb", "workspaceFiles"];
        let schema = Schema::of::<T>()
            .offer_if(!offer.hosts().is_empty(), &["hosts"])
            .offer_if(offer.packages(), &["packageIndexes"]);
        schema.within("limits", |limits| {
            if offer.store {
                on_files.into_iter().fold(limits, Schema::require)
            } else {
                limits.offer_if(false, &on_files)
            }
        })
    }

    pub fn of(offer: &Offer) -> Self {
        let snippet = |name: &String| {
            Some(Snippet {
                name: name.clone(),
                language: runner_of(name, &offer.runners)?.name_any(),
            })
        };
        Self {
            runners: offer
                .runners
                .iter()
                .map(|runner| language(runner, offer))
                .collect(),
            limits: limits(offer),
            snippets: offer.snippets.iter().filter_map(snippet).collect(),
            network: offer.network(),
            hosts: Some(offer.hosts()).filter(|hosts| !hosts.is_empty()),
            package_indexes: offer.packages().then(|| {
                offer
                    .package_indexes()
                    .iter()
                    .map(ToString::to_string)
                    .collect()
            }),
        }
    }
}

fn language(runner: &Runner, offer: &Offer) -> Language {
    let (spec, ready) = (runner.spec.clone(), runner.condition(READY));
    Language {
        language: runner.name_any(),
        aliases: spec.aliases,
        version: spec.version,
        description: spec.description,
        image: spec.image,
        packages: spec.packages,
        added_packages: Some(spec.install).filter(|added| !added.is_empty()),
        entrypoint: spec.entrypoint,
        variables: spec.variables,
        cpu_millis: spec.resources.cpu_millis,
        memory_mb: spec.resources.memory_mb.min(offer.max_memory_mb()),
        ready: ready.is_some_and(|ready| ready.status == "True"),
        message: ready
            .filter(|ready| ready.status != "True")
            .map(|ready| ready.message.clone()),
    }
}

fn limits(offer: &Offer) -> Limits {
    let limits = &offer.settings.limits;
    Limits {
        default_timeout_seconds: offer.default_timeout_seconds(),
        max_timeout_seconds: offer.max_timeout_seconds(),
        max_background_seconds: offer.background().then(|| offer.max_background_seconds()),
        max_memory_mb: offer.max_memory_mb(),
        processes: limits.processes,
        open_files: limits.open_files,
        tmp_mb: limits.tmp_mb,
        request_bytes: limits.request_bytes,
        output_chars: limits.output_chars,
        runs_per_minute: offer.allowance.runs_per_minute,
        concurrent_runs: offer.allowance.concurrent_runs,
        upload_mb: offer.store.then_some(limits.tool_upload_mb),
        workspace_mb: offer.store.then_some(limits.workspace_mb),
        workspace_files: offer.store.then_some(limits.workspace_files),
    }
}
