//! A rule's credential reaches its host, and nothing else.

use kube::ResourceExt;
use sandglass_e2e::upstreams::{AUTHORITY_NAME, PLAIN_SECRET, apply_secret};
use sandglass_e2e::{Component, ensure, json, kubectl, unique, until};

use crate::support::Suite;

/// Uses a credential and a mirror, and then prints everything that has the shape of a secret or a grant in an error,
/// in the files that are not the image's, and in each process's environment, arguments and memory.
const SEARCH: &str = r#"
import contextlib, glob, os, re, urllib.error, urllib.request

SECRET = re.compile(rb"credential-[0-9a-f]{8}")
GRANT = re.compile(rb'eyJwb2QiOi[\w-]{40}|"expires_ms":\d')
found = set()

def search(place, data):
    found.update(f"{place} {it.decode()}" for it in SECRET.findall(data) + GRANT.findall(data))

def search_file(place, path):
    with contextlib.suppress(OSError), open(path, "rb") as file:
        search(place, file.read(1 << 22))

def search_memory(process):
    with contextlib.suppress(OSError), open(f"{process}/mem", "rb", 0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", open(f"{process}/maps").read(), re.M):
            with contextlib.suppress(OSError, OverflowError):
                memory.seek(int(start, 16))
                search("memory", memory.read(int(end, 16) - int(start, 16)))

for url in "https://api.public.test/v1/hello", f"{os.environ['SANDGLASS_PYPI']}/simple/tiny-words/":
    response = urllib.request.urlopen(url)
    search("response", bytes(response.headers) + response.read())
try:
    urllib.request.urlopen("https://api.public.test/admin")
except urllib.error.HTTPError as error:
    search("error", bytes(error.headers) + error.read())

search("environment", repr(os.environ).encode())
with open("/tmp/decoy", "w") as file:
    file.write(os.environ["MARK"])
for top in "/sandglass", "/data", "/tmp", "/run", "/dev/shm", "/etc/sandglass":
    for folder, _, names in os.walk(top):
        for path in filter(os.path.isfile, (f"{folder}/{name}" for name in names)):
            search_file("file", path)
for process in glob.glob("/proc/[0-9]*"):
    search_file("environment", f"{process}/environ")
    search_file("arguments", f"{process}/cmdline")
    search_memory(process)
print(*sorted(found), sep="\n")"#;

#[tokio::test]
async fn a_program_finds_neither_a_credential_nor_its_grant() {
    // The decoy shows that the search works in each place.
    let decoy = "credential-dec0dec0";
    let run = Suite::join().await.online("python", SEARCH, decoy).await;
    run.printed(&format!(
        "environment {decoy}\nfile {decoy}\nmemory {decoy}\n"
    ));
}

const MISUSES: &str = r#"
try() { curl --silent --location --output /dev/null --write-out '%{http_code} ' "$@"; }
try "https://api.public.test/v1/$MARK/allowed"
try "https://api.public.test/v1/$MARK/method" --request DELETE
try "https://api.public.test/admin/$MARK/path"
try "https://api.public.test/v1/../admin/$MARK/dots" --path-as-is
try "https://api.public.test/v1/$MARK/fronted" --header 'Host: files.public.test'
try "https://one.untrusted.public.test/$MARK/unverified"
try "https://api.public.test/v1/redirect?to=http://files.public.test/$MARK/redirected"
"#;

#[tokio::test]
async fn a_credential_is_sent_only_for_its_host_methods_and_paths_over_verified_tls() {
    let (suite, mark) = (Suite::join().await, unique("mark"));
    suite
        .online("bash", MISUSES, &mark)
        .await
        .printed("200 403 403 403 403 502 200 ");
    let seen = suite.upstreams.requests_with(&mark);
    let summary: Vec<_> = (seen.iter())
        .map(|it| (it.host.as_str(), it.header("authorization").is_some()))
        .collect();
    // The allowed request, and the two hops of the redirect.
    let expected = [
        ("api.public.test", true),
        ("api.public.test", true),
        ("files.public.test", false),
    ];
    assert_eq!(summary, expected, "{seen:#?}");
}

/// Prints whether each host's certificate is from the web server's own authority.
const ISSUERS: &str = r#"
import socket, ssl

context = ssl.create_default_context()
context.load_verify_locations(cadata=authority)
for host in "files.public.test", "api.public.test":
    with context.wrap_socket(socket.create_connection((host, 443)), server_hostname=host) as connection:
        print(host, (("commonName", name),) in connection.getpeercert()["issuer"])"#;

#[tokio::test]
async fn tls_is_untouched_for_a_host_without_a_credential() {
    let suite = Suite::join().await;
    let variables = json!({"authority": suite.upstreams.authority, "name": AUTHORITY_NAME});
    let call =
        json!({"language": "python", "code": ISSUERS, "network": true, "variables": variables});
    let run = suite.egress.execute(call).await;
    run.printed("files.public.test True\napi.public.test False\n");
}

#[tokio::test]
async fn a_credential_rotates_without_a_restart() {
    let (suite, id) = (Suite::join().await, unique("chat"));
    // A session, so that asking again costs no Pod.
    let code = format!(
        "import urllib.request; urllib.request.urlopen('http://plain.public.test/{id}').close()"
    );
    let call = json!({"language": "python", "code": code, "network": true, "keep_state": true, "conversation_id": id});
    let key_sent = async || {
        suite.egress.execute(call.clone()).await.ok();
        let request = suite.upstreams.requests_with(&id).pop().expect("a request");
        request
            .header("x-api-key")
            .expect("a credential")
            .to_owned()
    };
    let containers = async || {
        let pods = suite.cluster.pods_of(Component::Proxy).await.into_iter();
        let containers = pods
            .filter_map(|pod| pod.status?.container_statuses)
            .flatten();
        containers.map(|it| it.container_id).collect::<Vec<_>>()
    };
    let (before, new_key) = (containers().await, unique("credential"));
    assert_ne!(key_sent().await, new_key);

    apply_secret(PLAIN_SECRET, json!({"key": new_key})).await;
    let pods = suite.cluster.pods_of(Component::Proxy).await;
    until("the host gets the new key", async || {
        // A change to a Pod makes the kubelet refresh its Secrets now, and not within a minute.
        kubectl(&["annotate", "--overwrite", "pods"])
            .args(pods.iter().map(ResourceExt::name_any))
            .args([format!("refresh={}", unique("at"))])
            .ok()
            .await;
        let key = key_sent().await;
        ensure(key == new_key, key)
    })
    .await;
    assert_eq!(containers().await, before);
    let end = json!({"language": "python", "conversation_id": id});
    suite.egress.call("end_session", end).await.ok();
}
