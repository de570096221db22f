//! Holds what the product said against what the ledger saw.

use std::collections::{BTreeMap, BTreeSet};

use sandglass_e2e::Outcome;

use crate::ledger::Mark;
use crate::load::Call;

pub fn violations(calls: &[Call], marks: &[Mark]) -> Vec<String> {
    let (mut found, mut users) = (Vec::new(), BTreeMap::<&str, BTreeSet<&str>>::new());
    for call in calls {
        let own: Vec<_> = marks.iter().filter(|mark| mark.call == call.id).collect();
        let ends = own.iter().filter(|mark| mark.is_end).count();
        if let Err(cause) = check(call, own.len() - ends, ends) {
            let statuses: Vec<_> = call
                .executions
                .iter()
                .map(|it| (&it.metadata.name, &it.status))
                .collect();
            found.push(format!(
                "{} {cause}: {:?}, {own:?}, {statuses:?}",
                call.id, call.answer
            ));
        }
        let user = call
            .conversation
            .as_ref()
            .filter(|_| call.in_session)
            .unwrap_or(&call.id);
        for mark in own {
            users.entry(&mark.pod).or_default().insert(user);
        }
    }
    let shared = users.into_iter().filter(|(_, users)| users.len() > 1);
    found.extend(
        shared.map(|(pod, users)| format!("the Pod {pod} served more than one: {users:?}")),
    );
    found
}

fn check(call: &Call, starts: usize, ends: usize) -> Result<(), &'static str> {
    let require = |holds: bool, otherwise| if holds { Ok(()) } else { Err(otherwise) };
    // No program here times out, runs out of anything, or is wrong.
    let check_result = |outcome, exit_code: Option<i32>, stdout: &str| match outcome {
        Outcome::Ok | Outcome::Error => {
            require(
                starts == 1 && ends == 1,
                "has a result, but did not run to its end",
            )?;
            let is_own = exit_code == Some(call.exit_code)
                && (outcome == Outcome::Ok) == (call.exit_code == 0);
            let printed = |state| stdout == format!("{} {state}\n", call.id);
            require(
                is_own && (printed("empty") || call.in_session && printed("kept")),
                "has a wrong result",
            )
        }
        Outcome::Unavailable | Outcome::Cancelled | Outcome::Lost => Ok(()),
        _ => Err("has an outcome that its program cannot have had"),
    };

    require(starts <= 1 && ends <= 1, "ran twice")?;
    if let Some(answer) = &call.answer {
        check_result(answer.outcome, answer.exit_code, &answer.stdout)?;
        let denies =
            answer.outcome == Outcome::Unavailable || denies_running(answer.message.as_deref());
        require(
            !denies || starts == 0,
            "ran, and its caller was told that it did not",
        )?;
    }
    let mut may_have_run = 0;
    for status in call
        .executions
        .iter()
        .filter_map(|execution| execution.status.as_ref())
    {
        let (Some(outcome), stdout) =
            (status.outcome, status.stdout.as_deref().unwrap_or_default())
        else {
            may_have_run += 1;
            continue;
        };
        check_result(outcome, status.exit_code, stdout)?;
        may_have_run += usize::from(
            outcome != Outcome::Unavailable && !denies_running(status.message.as_deref()),
        );
        if outcome == Outcome::Ok {
            let continued = status.session.is_some_and(|session| session.continued);
            require(
                continued == stdout.ends_with("kept\n"),
                "was told wrongly whether its session went on",
            )?;
        }
    }
    require(
        may_have_run >= starts,
        "ran, and no Execution owns up to it",
    )
}

fn denies_running(message: Option<&str>) -> bool {
    message.is_some_and(|message| message.contains("before the code ran"))
}

#[cfg(test)]
mod tests {
    use sandglass_crds::{Execution, ExecutionSpec};
    use serde_json::{Value, from_value, json};

    use super::*;

    /// A call whose answer and whose Execution both say `said`.
    fn call(id: &str, said: &Value) -> Call {
        let mut execution = Execution::new(id, ExecutionSpec::default());
        execution.status = from_value(said.clone()).unwrap();
        let answer = from_value(said.clone()).unwrap();
        Call {
            id: id.into(),
            answer,
            executions: vec![execution],
            ..Call::default()
        }
    }

    #[test]
    fn each_untruth_is_caught() {
        let ok = |stdout| json!({"outcome": "Ok", "exitCode": 0, "stdout": stdout});
        let only = |outcome| json!({"outcome": outcome});
        let early = json!({"outcome": "Cancelled", "message": "Cancelled before the code ran"});
        for (said, starts, ends, expected) in [
            (ok("a empty\n"), 1, 1, None),
            (only("Lost"), 0, 0, None),
            (only("Lost"), 1, 1, None),
            (only("Unavailable"), 0, 0, None),
            (only("Lost"), 2, 1, Some("twice")),
            (ok("a empty\n"), 1, 0, Some("to its end")),
            (ok("b empty\n"), 1, 1, Some("wrong result")),
            (ok("a kept\n"), 1, 1, Some("wrong result")),
            (only("Unavailable"), 1, 0, Some("did not")),
            (early, 1, 0, Some("did not")),
            (only("OutOfMemory"), 1, 0, Some("cannot have had")),
            (Value::Null, 1, 1, Some("owns up")),
        ] {
            match (check(&call("a", &said), starts, ends), expected) {
                (Ok(()), None) => {}
                (Err(cause), Some(words)) if cause.contains(words) => {}
                other => panic!("{said} with {starts} starts and {ends} ends: {other:?}"),
            }
        }
    }

    #[test]
    fn a_session_may_not_start_over_in_silence() {
        let session = json!({"continued": true, "alive": true});
        let said =
            json!({"outcome": "Ok", "exitCode": 0, "stdout": "a empty\n", "session": session});
        assert!(
            check(
                &Call {
                    in_session: true,
                    ..call("a", &said)
                },
                1,
                1
            )
            .unwrap_err()
            .contains("session")
        );
    }

    #[test]
    fn only_one_conversations_session_may_share_a_pod() {
        let marks = ["a", "b"].map(|call| Mark {
            pod: "pod".into(),
            call: call.into(),
            is_end: false,
        });
        for (in_session, other, expected) in [(true, "x", 0), (true, "y", 1), (false, "x", 1)] {
            let calls = [("a", "x"), ("b", other)].map(|(id, conversation)| Call {
                conversation: Some(conversation.into()),
                in_session,
                ..call(id, &json!({"outcome": "Lost"}))
            });
            assert_eq!(violations(&calls, &marks).len(), expected);
        }
    }
}
