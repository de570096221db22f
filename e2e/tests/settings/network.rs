//! Runs that ask for network, where an administrator has allowed it.

use sandglass_e2e::{Cluster, Listener, NODE, Outcome, Postgres, json};

const PYTHON: &str = "import os, psycopg2
cursor = psycopg2.connect(os.environ['DATABASE_URL']).cursor()
cursor.execute('select 6 * 7')
print(cursor.fetchone()[0])";

const TYPESCRIPT: &str = "import postgres from 'postgres';
const sql = postgres(process.env.DATABASE_URL!);
const [row] = await sql<{ answer: number }[]>`select 6 * 7 as answer`;
console.log(row.answer);
await sql.end();";

const CLUSTER_SERVICE: &str = "import socket
address = socket.gethostbyname('sandglass-gateway.sandglass.svc.cluster.local')
try: socket.create_connection((address, 80), 1); print('reached')
except OSError: print('resolved, and blocked')";

#[tokio::test]
async fn a_run_with_network_reaches_what_is_listed_and_nothing_else_in_the_cluster() {
    let cluster = Cluster::connect().await;
    let (postgres, listed, unlisted) = tokio::join!(
        Postgres::start(rand::random_range(30_000..32_000)),
        Listener::start(),
        Listener::start()
    );
    let allow = json!([{"cidr": format!("{NODE}/32"), "ports": [{"port": postgres.port}, {"port": listed.port}]}]);
    let offline = cluster.scratch_namespace().await;
    let allowances = json!({"namespaces": {&offline.name: {"network": false}}});
    cluster
        .configure(crate::without_pools(
            json!({"network": {"enabled": true, "allow": allow}, "allowances": allowances}),
        ))
        .await;
    let mcp = cluster.mcp();
    let online = async |language: &str, code: &str| {
        let environment = json!({"DATABASE_URL": postgres.url(NODE)});
        mcp.execute(json!({"language": language, "code": code, "network": true, "environment": environment}))
            .await
    };

    let visits = [listed.visitor(), unlisted.visitor(), CLUSTER_SERVICE.into()].join("\n");
    let (python, typescript, visits) = tokio::join!(
        online("python", PYTHON),
        online("typescript", TYPESCRIPT),
        online("python", &visits)
    );
    typescript.printed("42\n");
    visits.printed("reached\nblocked\nresolved, and blocked\n");
    let isolation = cluster
        .status_of(&python.printed("42\n"))
        .await
        .isolation
        .unwrap();
    assert!(
        isolation.gvisor && isolation.network_policy && !isolation.network_namespace,
        "{isolation:?}"
    );

    // It is still only for runs that ask, of callers that may.
    mcp.python(&listed.visitor()).await.printed("blocked\n");
    let spec = json!({"language": "bash", "code": "true", "network": true});
    let denied = cluster.executions_in(&offline.name).run(spec).await;
    assert_eq!(denied.outcome, Some(Outcome::Rejected), "{denied:#?}");
    assert_eq!((listed.visits(), unlisted.visits()), (1, 0));
}
