//! What is in each image, and what is not.

use sandglass_e2e::{Cluster, Outcome, json};

use crate::{SCRIPTS, go_program, run, run_with};

/// Runs `code`, which prints the language's version and then that of each package named on its standard
/// input, and compares them with the Runner's. Debian updates its packages, so those leave out the patch level.
async fn versions_are_as_listed(language: &str, code: &str) {
    let cluster = Cluster::connect().await;
    let spec = cluster
        .runners()
        .get(language)
        .await
        .expect("a shipped Runner")
        .spec;
    let names: String = spec
        .packages
        .iter()
        .map(|package| format!("{}\n", package.name))
        .collect();
    let result = run_with(
        language,
        code,
        json!({"stdin": names, "timeout_seconds": 120}),
    )
    .await
    .ok();

    let listed = spec.packages.into_iter().map(|package| package.version);
    let listed: Vec<_> = [spec.version].into_iter().chain(listed).collect();
    let installed: Vec<_> = result.stdout().lines().collect();
    assert_eq!(installed.len(), listed.len(), "{result:?}");
    let offered = cluster.mcp().call("list_runners", json!({})).await.text();
    // A package without a listed version has shown that it is there by printing one.
    for (listed, installed) in listed
        .iter()
        .zip(installed)
        .filter_map(|(it, found)| Some((it.as_ref()?, found)))
    {
        let agree = format!("{installed}.").starts_with(&format!("{listed}."));
        assert!(agree, "{language} lists {listed}, and has {installed}");
        assert!(
            offered.contains(listed),
            "list_runners leaves out {listed} of {language}"
        );
    }
}

#[tokio::test]
async fn python_lists_what_it_has() {
    let code = "
import platform, sys
from importlib.metadata import version
print(platform.python_version(), *map(version, sys.stdin.read().split()), sep='\\n')";
    versions_are_as_listed("python", code).await;
}

#[tokio::test]
async fn javascript_and_typescript_list_what_they_have() {
    let code = r#"
        const { readFileSync } = require("fs");
        console.log(process.versions.bun ? `Bun ${process.versions.bun}` : `Node ${process.versions.node}`);
        for (const name of readFileSync(0, "utf8").trim().split("\n")) {
          console.log(JSON.parse(readFileSync(`/node_modules/${name}/package.json`, "utf8")).version);
        }"#;
    for language in SCRIPTS {
        versions_are_as_listed(language, code).await;
    }
}

#[tokio::test]
async fn bash_lists_what_it_has() {
    let code = r#"
        echo "${BASH_VERSINFO[0]}.${BASH_VERSINFO[1]}"
        while read -r name; do
          case $name in coreutils) name=ls ;; findutils) name=find ;; gawk) name=awk ;; esac
          case $name in 7z) flag=i ;; dot) flag=-V ;; ffmpeg) flag=-version ;;
            pdfto* | unzip) flag=-v ;; zip) flag=-h ;; *) flag=--version ;; esac
          "$name" "$flag" 2>&1 </dev/null | grep -oE '[0-9]+(\.[0-9]+)+|[0-9]{5}$' | sed -n 1p
        done"#;
    versions_are_as_listed("bash", code).await;
}

#[tokio::test]
async fn go_lists_what_it_has() {
    versions_are_as_listed(
        "go",
        &go_program(&["fmt", "runtime"], "fmt.Println(runtime.Version()[2:])"),
    )
    .await;
}

#[tokio::test]
async fn every_image_runs_as_user_1000_without_a_system_package_manager() {
    let shell = "id -u; touch $HOME/a /tmp/b && echo writable; \
                 for name in apt apt-get dpkg corepack go conda; do command -v $name; done; true";
    let script = format!("require('child_process').execSync({shell:?}, {{ stdio: 'inherit' }})");
    let go = format!(
        r#"out, _ := exec.Command("sh", "-c", {shell:?}).CombinedOutput(); os.Stdout.Write(out)"#
    );
    for (language, code) in [
        ("python", format!("import os; os.system({shell:?})")),
        ("javascript", script.clone()),
        ("typescript", script),
        ("bash", shell.into()),
        ("go", go_program(&["os", "os/exec"], &go)),
    ] {
        run(language, &code).await.printed("1000\nwritable\n");
    }
}

#[tokio::test]
async fn pip_fails_with_what_is_installed() {
    let code = "
import os, subprocess, sys
assert os.system('pip install torch') != 0
subprocess.check_call([sys.executable, '-m', 'pip', 'install', 'torch'])";
    let result = run("python", code).await.ended(Outcome::Error);
    assert_eq!(
        result
            .stderr()
            .matches("cannot be installed in this sandbox")
            .count(),
        2,
        "{result:?}"
    );
    assert!(result.stderr().contains("numpy=="), "{result:?}");
}

#[tokio::test]
async fn npm_npx_uv_and_pip_can_fetch_nothing_by_default() {
    let code = r#"
        cd /tmp && python -m venv venv
        for fetch in "npm install left-pad" "npx --yes cowsay" "uv pip install -p venv humanize" "venv/bin/pip install humanize"; do
          if ! $fetch &>log && grep -qE 'EAI_AGAIN|name resolution|from versions: none' log; then echo refused; else cat log; fi
        done
        find . -name left-pad -o -name cowsay -o -name 'humanize-*'"#;
    run_with("bash", code, json!({"timeout_seconds": 150}))
        .await
        .printed(&"refused\n".repeat(4));
}

#[tokio::test]
async fn nothing_in_the_workbench_is_under_the_agpl_or_not_free() {
    let code = r#"
import glob, json, re
from importlib.metadata import distributions
licences = {}
for package in distributions():
    about = package.metadata
    named = [it for it in about.get_all("Classifier", []) if it.startswith("License")]
    licences[package.name] = about.get("License-Expression") or " ".join(named) or about.get("License", "")[:200]
for path in glob.glob("/node_modules/*/package.json") + glob.glob("/node_modules/@*/*/package.json"):
    licences[path] = str(json.load(open(path)).get("license", ""))
print(len(licences) > 200, [name for name, it in licences.items() if re.search("AGPL|Affero|Proprietary|UNLICENSED", it)])
debian = re.findall(r"^Package: (.*)\n(?:.+\n)*?Section: (.*)", open("/var/lib/dpkg/status").read(), re.M)
agpl = "ghostscript|libgs[0-9-]|fonts-urw|mupdf|jbig2dec"
print(len(debian) > 200, [name for name, section in debian if "/" in section or re.search(agpl, name)])"#;
    run("python", code).await.printed("True []\nTrue []\n");
}
