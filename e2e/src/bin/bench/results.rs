//! The samples, as they are saved.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::rows::Row;
use crate::samples::Samples;

const FILE: &str = "results.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    pub machine: String,
    pub rows: BTreeMap<Row, Measured>,
    /// An earlier version's `sustained` row, from the same machine.
    #[serde(default)]
    pub baseline: Option<Box<Results>>,
}

/// The last run of one row.
#[derive(Serialize, Deserialize)]
pub struct Measured {
    pub quick: bool,
    pub seconds: u64,
    pub error: Option<String>,
    pub samples: Samples,
}

impl Results {
    /// A folder without results gives empty ones.
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            read => serde_json::from_slice(&read?)
                .with_context(|| format!("cannot use {}", path.display())),
        }
    }

    /// Takes the results in `folder` as the baseline.
    pub fn compare_with(&mut self, folder: &Path) -> Result<()> {
        let (mut baseline, shown) = (Self::load(folder)?, folder.display());
        baseline
            .rows
            .retain(|row, it| *row == Row::Sustained && !it.quick && it.error.is_none());
        ensure!(
            !baseline.rows.is_empty(),
            "{shown} has no full run of 'sustained': on the earlier version, run `cargo xtask bench sustained --out {shown}`"
        );
        ensure!(
            baseline.machine == self.machine,
            "{shown} is from another machine: {}",
            baseline.machine
        );
        baseline.baseline = None;
        self.baseline = Some(Box::new(baseline));
        Ok(())
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(fs::write(
            folder.join(FILE),
            serde_json::to_vec_pretty(self)?,
        )?)
    }

    /// None if there is no sample.
    pub fn series(&self, row: Row, name: &str) -> Option<Series> {
        Series::new(self.rows.get(&row)?.samples.get(name)?.to_vec())
    }

    pub fn median(&self, row: Row, name: &str) -> Option<f64> {
        self.series(row, name).map(|series| series.median())
    }
}

/// At least one sample, in order of size.
pub struct Series(Vec<f64>);

impl Series {
    fn new(mut samples: Vec<f64>) -> Option<Self> {
        samples.sort_by(f64::total_cmp);
        (!samples.is_empty()).then_some(Self(samples))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn sum(&self) -> f64 {
        self.0.iter().sum()
    }

    /// By nearest rank, so it is always a value that was seen.
    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent).div_ceil(100) - 1]
    }

    /// Of an even number, the mean of the middle two, so that two samples do not yield the better one.
    pub fn median(&self) -> f64 {
        f64::midpoint(self.percentile(50), self.0[self.0.len() / 2])
    }

    pub fn largest(&self) -> f64 {
        self.percentile(100)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_rank() {
        for (count, expected) in [
            (1, [1.0; 3]),
            (2, [1.5, 2.0, 2.0]),
            (200, [100.5, 198.0, 200.0]),
        ] {
            let series = Series::new((1..=count).rev().map(f64::from).collect()).unwrap();
            assert_eq!(
                [series.median(), series.percentile(99), series.largest()],
                expected
            );
        }
        assert!(Series::new(Vec::new()).is_none());
    }
}
