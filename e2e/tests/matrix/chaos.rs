//! Load while the servers are broken.

use sandglass_e2e::Program;

#[tokio::test]
async fn every_promise_holds_through_one_of_each_fault() {
    print!(
        "{}",
        Program::new(env!("CARGO_BIN_EXE_chaos"))
            .args(["--runs=21", "--faults=6"])
            .ok()
            .await
    );
}
