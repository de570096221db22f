//! A Python script does the same in a session as in a one-shot run, whole or split over calls.

use sandglass_e2e::{ToolResult, json, unique};

use crate::corpus::{self, Program};
use crate::{files, mcp, run_with};

/// A blank line is where a call may end.
const SCRIPT: &str = r#"
from __future__ import annotations
import asyncio, concurrent.futures, dataclasses, enum, inspect, logging, multiprocessing, pickle, sys, typing

logging.basicConfig(stream=sys.stdout, format="%(message)s", level="INFO")
FACTOR = 3

@dataclasses.dataclass
class Node:
    colour: Colour
    next: Node | None = None
class Colour(enum.Enum):
    RED = 1
def scale(node: Undefined): return Node(node.colour), node.colour.value * FACTOR

if __name__ == "__main__":
    print(pickle.loads(pickle.dumps(Node(Colour.RED))), typing.get_type_hints(Node), inspect.getsource(scale))
    print(inspect.getsource(Node))

if __name__ == "__main__":
    for method in ("fork", "spawn"):
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            logging.info("%s %s", method, pool.submit(scale, Node(Colour.RED)).result())
    print(asyncio.run(asyncio.sleep(0, "slept")))

if __name__ == "__main__":
    import numba
    @numba.njit(cache=True)
    def double(n): return 2 * n
    log = open("log.txt", "w")
    log.write(str(double(21)))
    log.flush()
    print(open("log.txt").read())
"#;

/// Runs `calls` in a new session, and gives the result of each.
async fn in_session(calls: &[&str], program: Option<&Program>) -> Vec<ToolResult> {
    let conversation = unique("script");
    let mut more =
        json!({"conversation_id": conversation, "keep_state": true, "timeout_seconds": 55});
    if let Some(program) = program {
        more["stdin"] = json!("one\ntwo\n");
        more["additional_files"] = files(program.files);
        more["environment"] = program
            .environment
            .iter()
            .map(|(name, value)| (*name, *value))
            .collect();
    }
    let mut results = Vec::new();
    for code in calls {
        results.push(run_with("python", code, more.clone()).await);
    }
    mcp()
        .await
        .call(
            "end_session",
            json!({"language": "python", "conversation_id": conversation}),
        )
        .await
        .ok();
    results
}

#[tokio::test]
async fn a_script_prints_the_same_whole_and_split_over_calls() {
    let expected = run_with("python", SCRIPT, json!({"timeout_seconds": 55}))
        .await
        .ok()
        .says("slept\n42");
    for calls in [vec![SCRIPT], SCRIPT.split("\n\n").collect()] {
        let results = in_session(&calls, None).await;
        assert!(
            results.iter().all(|result| result.stderr().is_empty()),
            "{results:?}"
        );
        assert_eq!(
            results.iter().map(ToolResult::stdout).collect::<String>(),
            expected.stdout()
        );
    }
}

#[tokio::test]
async fn the_corpus_runs_in_sessions() {
    // These are about how the interpreter ends, which a session's does not after a call.
    let is_about_ending = |program: &&Program| {
        ["atexit", "__del__"]
            .iter()
            .any(|it| program.code.contains(it))
    };
    for program in corpus::PYTHON
        .iter()
        .filter(|program| !is_about_ending(program))
    {
        let result = &in_session(&[program.code], Some(program)).await[0];
        assert!(
            result.stdout().contains(program.prints),
            "{}\n{result:?}",
            program.about
        );
        assert_eq!(
            result["session"]["alive"], true,
            "{}\n{result:?}",
            program.about
        );
    }
}
