//! Code that knows nothing of the proxy reaches allowed hosts.

use sandglass_e2e::upstreams::{API_CREDENTIAL, DATABASE_PORT};
use sandglass_e2e::{Postgres, json, unique};

use crate::support::Suite;

/// Its index has aiohttp, which also shows that an installed package's native code loads.
const PYTHON: &str = r#"
import asyncio, os, urllib.request
import aiohttp, aiohttp._http_parser, httpx, requests

base = f"https://api.public.test/v1/{os.environ['MARK']}"

async def with_aiohttp():
    async with aiohttp.ClientSession() as session, session.get(f"{base}/aiohttp") as response:
        return await response.text()

print(requests.get(f"{base}/requests", headers={"Authorization": "Bearer my-own"}).text)
print(httpx.post(f"{base}/httpx", content="posted").text)
print(urllib.request.urlopen(f"{base}/urllib").read().decode())
print(asyncio.run(with_aiohttp()))"#;

const BASH: &str = r#"set -e
curl --silent --show-error --write-out '\n' "https://api.public.test/v1/$MARK/curl"
git clone --quiet "https://api.public.test/v1/$MARK/git" /tmp/clone
git -C /tmp/clone log --format=%s"#;

const FETCH: &str = r#"const client = "Bun" in globalThis ? "bun" : "node";
const response = await fetch(`https://api.public.test/v1/${process.env.MARK}/${client}`);
console.log(await response.text());"#;

const GO: &str = r#"package main

import ("fmt"; "io"; "net/http"; "os")

func main() {
	response, err := http.Get("https://api.public.test/v1/" + os.Getenv("MARK") + "/go")
	if err != nil { panic(err) }
	body, err := io.ReadAll(response.Body)
	if err != nil { panic(err) }
	fmt.Println(string(body))
}"#;

#[tokio::test]
async fn every_client_reaches_an_allowed_host_which_sees_the_credential() {
    let (suite, mark) = (Suite::join().await, unique("mark"));
    let python = json!({
        "language": "python", "code": PYTHON, "packages": ["aiohttp"], "network": true,
        "environment": {"MARK": mark}, "timeout_seconds": 60,
    });
    let (python, bash, node, bun, go) = tokio::join!(
        suite.egress.execute(python),
        suite.online("bash", BASH, &mark),
        suite.online("javascript", FETCH, &mark),
        suite.online("typescript", FETCH, &mark),
        suite.online("go", GO, &mark),
    );
    python.printed("hello\nposted\nhello\nhello\n");
    bash.printed("hello\nhello\n");
    for run in [node, bun, go] {
        run.printed("hello\n");
    }

    let bearer = format!("Bearer {API_CREDENTIAL}");
    for client in [
        "requests", "httpx", "urllib", "aiohttp", "curl", "git", "node", "bun", "go",
    ] {
        let seen = suite.upstreams.requests_with(&format!("{mark}/{client}"));
        assert!(
            !seen.is_empty()
                && seen
                    .iter()
                    .all(|it| it.header("authorization") == Some(&bearer)),
            "{client}: {seen:#?}"
        );
    }
}

const QUERY: &str = "import os, psycopg2
cursor = psycopg2.connect(os.environ['DATABASE_URL']).cursor()
cursor.execute('select 6 * 7')
print(cursor.fetchone()[0])";

#[tokio::test]
async fn psycopg2_reaches_an_allowed_database() {
    let suite = Suite::join().await;
    let postgres = Postgres::start(DATABASE_PORT).await;
    let environment = json!({"DATABASE_URL": postgres.url("sales.db.private.test")});
    let call =
        json!({"language": "python", "code": QUERY, "network": true, "environment": environment});
    suite.egress.execute(call).await.printed("42\n");
}
