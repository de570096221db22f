//! The examples of docs/applications.md, run from the page itself.

use reqwest::Method;
use sandglass_e2e::{ensure, repository, until};

use crate::support::{Application, send, source};

/// The first code block under a heading.
fn example(heading: &str) -> String {
    let page = std::fs::read_to_string(repository().join("docs/applications.md"));
    let page = page.expect("the manual");
    let (_, section) = (page.split_once(&format!("# {heading}\n"))).expect("the heading");
    let block = section.split("```").nth(1).expect("a code block");
    block.split_once('\n').expect("a language").1.into()
}

#[tokio::test]
async fn the_plain_http_example_makes_a_chart_in_the_background_and_erases_its_user() {
    let application = Application::new().await;
    let python = application.program("python");
    assert_eq!(python.stdin(example("Plain HTTP")).ok().await, "Ok 42\n\n");
    let chart = std::fs::read(application.folder.path().join("chart.png")).unwrap();
    assert!(chart.starts_with(b"\x89PNG"));
    let alice = application.caller.as_user("alice");
    until("the conversation is gone", async || {
        let reply = send(&alice, Method::GET, "/v1/conversations/chat-1/files").await;
        ensure(reply.0 == 404, reply)
    })
    .await;
}

/// The stand-in model asks for one run, which writes a file, and then answers with the tool's result.
async fn run_agent(heading: &str) {
    let application = Application::new().await;
    let python = application.program("python");
    let python = python.args([source("stand_in_model.py")]);
    let answer = python.stdin(example(heading)).ok().await;
    assert!(answer.contains("The answer is 42"), "{answer}");
    let (caller, file) = (
        &application.caller,
        "/v1/conversations/chat-1/files/answer.txt",
    );
    let read = send(&caller.as_user("alice"), Method::GET, file).await;
    assert_eq!(read, (200, "42".into()));
    assert_eq!(send(caller, Method::GET, file).await.0, 404);
}

#[tokio::test]
async fn the_langchain_example_runs_code_in_its_users_conversation() {
    run_agent("LangChain").await;
}

#[tokio::test]
async fn the_openai_agents_example_runs_code_in_its_users_conversation() {
    run_agent("OpenAI Agents SDK").await;
}
