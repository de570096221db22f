//! `cargo xtask up`: from a checkout to a program that ran.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::Stdio,
};

use anyhow::{Context, Result};

use crate::{
    command,
    images::{self, Image, Registry, import},
    indexes::Indexes,
    local, mcp, paths,
    progress::step,
    release::{self, Cluster},
    shell::Run,
    tools,
};

const PLUGIN: &str = "kubectl-sandglass";
pub const LOCAL_VALUES: &str = "e2e/cluster/values.yaml";

#[derive(clap::Args, Default)]
#[group(id = "up")]
pub struct Options {
    /// Rebuild only these images and keep the rest as last built. With no names, only upgrade the chart
    #[arg(long, value_name = "IMAGE", num_args = 0.., value_delimiter = ',', conflicts_with_all = ["context", "kind"])]
    only: Option<Vec<String>>,
    /// Optional languages to build even if the values do not turn them on
    #[arg(skip)]
    with: Vec<String>,
    /// Leave packages off, instead of relaying the indexes of this machine's pip and npm into the local cluster
    #[arg(long, conflicts_with_all = ["context", "kind"])]
    no_packages: bool,
    /// Install into this context of your kubeconfig instead of the local cluster
    #[arg(long, requires = "registry")]
    context: Option<String>,
    /// Where that cluster pulls the images from, such as registry.example.com/team
    #[arg(long, requires = "context")]
    registry: Option<String>,
    /// Push to the registry over plain HTTP
    #[arg(long, requires = "registry")]
    plain_http: bool,
    /// Build in Docker and install into a kind cluster instead of the local cluster
    #[arg(long, conflicts_with = "context")]
    kind: bool,
    /// A file of chart values, by its path from the top of the checkout
    #[arg(long, short = 'f', value_name = "FILE")]
    values: Vec<String>,
    /// A chart value
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    for file in &options.values {
        anyhow::ensure!(
            Path::new(file).is_file(),
            "there is no file {}",
            paths::checkout().join(file).display()
        );
    }
    let _lock = images::lock()?;
    match (&options.context, &options.registry) {
        (Some(context), Some(registry)) => up_context(
            context,
            Registry::new(registry, options.plain_http)?,
            options,
        ),
        _ if options.kind => up_kind(options),
        _ => up_local(options),
    }
}

/// Leaves the local cluster running with the values that tests start from, and builds only if it was down.
pub fn without_packages() -> Result<()> {
    if local::is_running() {
        local::restore_changed_values()
    } else {
        run(&Options::for_tests(Vec::new()))
    }
}

fn up_local(options: &Options) -> Result<()> {
    let indexes = if options.no_packages {
        Indexes::default()
    } else {
        Indexes::find()?
    };
    let mut settings = vec![format!("--values={LOCAL_VALUES}")];
    settings.extend(indexes.mirror_settings()?);
    let all = options.images(&settings)?;
    let (chosen, extra) = match &options.only {
        Some(names) => (Image::named(names)?, &[][..]),
        None => (all.clone(), &[PLUGIN][..]),
    };
    let is_new = !local::is_running();
    local::start()?;
    images::build_with(&chosen, extra, import::prepare_and_preload)?;
    import::missing(&all)?;
    if is_new {
        import::prune(&all)?;
    }

    settings.extend(indexes.relay()?);
    settings.extend(image_settings(images::LOCAL_REGISTRY, &all)?);
    Cluster::Local.install(&options.after(settings))?;
    local::save_values()?;

    let (url, token) = (
        format!("{}/mcp", local::base_url()?),
        Cluster::Local.token()?,
    );
    mcp::run_first_program(&url, &token)?;
    mcp::print_client_settings(&url, &token);
    println!("\nFor kubectl, helm and kubectl sandglass:\n\neval \"$(cargo xtask env)\"");
    Ok(())
}

fn up_context(context: &str, registry: Registry, options: &Options) -> Result<()> {
    tools::install(&["client"])?;
    Cluster::Context(context.to_owned()).check_reachable()?;
    let all = options.images(&[])?;
    images::build(&all, &[PLUGIN])?;
    for image in &all {
        registry.push(image, &image.tag()?)?;
    }
    install_in_context(
        context,
        &options.after(image_settings(&registry.prefix, &all)?),
    )
}

fn up_kind(options: &Options) -> Result<()> {
    let mut script = command!(paths::script("kind"));
    script.args(options.images(&[])?.into_iter().map(|image| image.name));
    let settings = step("Preparing the kind cluster", || {
        script.stderr(Stdio::inherit()).text()
    })?;
    install_in_context(
        "kind-sandglass",
        &options.after(settings.lines().map(str::to_owned).collect()),
    )
}

/// Nothing is known of how that cluster is reached from outside, so the first program goes by a port-forward.
fn install_in_context(context: &str, settings: &[String]) -> Result<()> {
    let cluster = Cluster::Context(context.to_owned());
    cluster.install(settings)?;
    let token = cluster.token()?;

    let service = "service/sandglass-gateway";
    let mut kubectl = cluster.kubectl();
    let mut forward = kubectl
        .args(["port-forward", "--address=127.0.0.1", service, ":80"])
        .stdout(Stdio::piped())
        .spawn()?;
    // Kept open to the end, as kubectl reports each connection there.
    let mut lines = BufReader::new(forward.stdout.take().context("no output to read")?).lines();
    let ran = (lines.next().and_then(Result::ok))
        .and_then(|line| {
            Some(
                line.strip_prefix("Forwarding from ")?
                    .split(' ')
                    .next()?
                    .to_owned(),
            )
        })
        .context("kubectl could not forward a port to the gateway")
        .and_then(|address| mcp::run_first_program(&format!("http://{address}/mcp"), &token));
    forward.kill()?;
    forward.wait()?;
    ran?;

    let namespace = release::NAME;
    println!(
        "\nTo reach the gateway:\n\nkubectl --context {context} -n {namespace} port-forward {service} 8080:80"
    );
    mcp::print_client_settings("http://127.0.0.1:8080/mcp", &token);
    Ok(())
}

/// Each image is tagged by its content, so an upgrade restarts only the Pods whose image changed.
fn image_settings(registry: &str, images: &[Image]) -> Result<Vec<String>> {
    let tags = images.iter().map(|image| {
        Ok(format!(
            "--set-string=images.{}.tag={}",
            image.name,
            image.tag()?
        ))
    });
    [Ok(format!("--set-string=image.registry={registry}"))]
        .into_iter()
        .chain(tags)
        .collect()
}

impl Options {
    /// What `up --no-packages` does, and these optional images too.
    pub fn for_tests(images: Vec<String>) -> Self {
        Self {
            with: images,
            no_packages: true,
            ..Self::default()
        }
    }

    /// The default images, and those of the optional languages that the user's settings turn on.
    /// Those may be valid only with `ours`, as a Runner's `install` is with a mirror.
    fn images(&self, ours: &[String]) -> Result<Vec<Image>> {
        let mut more = self.with.clone();
        if !self.values.is_empty() || !self.set.is_empty() {
            // With kind, this may be a machine that has its own tools and no way to install ours.
            if !self.kind {
                tools::install(&["client"])?;
            }
            let manifests = command!("helm", "template", release::NAME, paths::CHART)
                .args(self.after(ours.to_vec()))
                .text()?;
            let names = Image::known()?.into_iter().map(|image| image.name);
            more.extend(names.filter(|name| manifests.contains(&format!("/sandglass-{name}:"))));
        }
        Image::default_with(&more)
    }

    /// The user's settings come last, where they win.
    fn after(&self, mut settings: Vec<String>) -> Vec<String> {
        settings.extend(self.values.iter().map(|file| format!("--values={file}")));
        settings.extend(self.set.iter().map(|pair| format!("--set={pair}")));
        settings
    }
}
