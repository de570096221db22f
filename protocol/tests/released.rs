//! Live Pods cross upgrades, and users' images carry their own supervisor. So each side must read what the
//! release's other side writes, and write the same things in a form that it reads.
#![cfg(test)]

#[path = "../../fixtures/fixture.rs"]
mod fixture;

use std::collections::BTreeSet;

use sandglass_protocol::frame::{Decoder, Frame, MAX_REQUEST_BYTES, encode};
use sandglass_protocol::{Config, Report, Request};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

fn decode<M: DeserializeOwned>(bytes: &[u8]) -> Vec<Frame<M>> {
    let mut decoder = Decoder::new(MAX_REQUEST_BYTES);
    decoder.push(bytes);
    std::iter::from_fn(|| decoder.take().unwrap()).collect()
}

/// Reads the frames in `files` and writes them again, and gives the names of their messages. The release
/// ignores members that it does not know, so those may be added.
fn round_trip<M: DeserializeOwned + Serialize>(files: &[&str]) -> String {
    let mut names = BTreeSet::new();
    for file in files {
        let bytes = std::fs::read(fixture::path("frames").join(file)).unwrap();
        let mut again = Vec::new();
        for frame in decode::<M>(&bytes) {
            encode(&frame.message, &frame.payload, &mut again);
        }
        let (current, released) = (decode::<Value>(&again), decode::<Value>(&bytes));
        assert_eq!(current.len(), released.len());
        for (current, released) in current.into_iter().zip(released) {
            fixture::assert_superset(&current.message, &released.message, file);
            assert_eq!(current.payload, released.payload);
            match released.message {
                Value::Object(variant) => names.extend(variant.keys().cloned()),
                unit => names.extend(unit.as_str().map(String::from)),
            }
        }
    }
    Vec::from_iter(names).join(" ")
}

#[test]
fn every_request_of_the_release_is_read_and_written_as_it_was() {
    let names = round_trip::<Request>(&["session.requests", "check.requests"]);
    assert_eq!(names, "Cancel Data Directory File Job Probe Remove");
}

#[test]
fn every_report_of_the_release_is_read_and_written_as_it_was() {
    assert_eq!(
        round_trip::<Report>(&["session.reports", "check.reports", "failed.reports"]),
        "Accepted Data Directory End Exited Failed File Head Heartbeat Hello Probed Ready Removed Saved Tail"
    );
}

#[test]
fn a_pods_config_is_read_and_written_as_it_was() {
    let released = fixture::json(&fixture::path("frames/config.json"));
    let config: Config = serde_json::from_value(released.clone()).unwrap();
    fixture::assert_superset(&json!(config), &released, "config");
}
