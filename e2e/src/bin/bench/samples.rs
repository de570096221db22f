//! What a row measures.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Series of numbers by name. Times are in milliseconds, and memory is in MiB.
#[derive(Default, Serialize, Deserialize)]
pub struct Samples(BTreeMap<String, Vec<f64>>);

impl Samples {
    pub fn add(&mut self, series: &str, value: f64) {
        self.extend(series, [value]);
    }

    /// Takes in all of `other`, each series as `PREFIX.NAME`.
    pub fn include(&mut self, prefix: &str, other: Self) {
        self.0.extend(
            other
                .0
                .into_iter()
                .map(|(name, values)| (format!("{prefix}.{name}"), values)),
        );
    }

    pub fn extend(&mut self, series: &str, values: impl IntoIterator<Item = f64>) {
        self.0.entry(series.into()).or_default().extend(values);
    }

    pub fn get(&self, series: &str) -> Option<&[f64]> {
        self.0.get(series).map(Vec::as_slice)
    }
}
