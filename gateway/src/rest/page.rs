//! The query of a route that gives its list a page at a time.

use sandglass_core::Error;
use serde::Deserialize;
use utoipa::IntoParams;

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 200;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// To go on with a long list: the last reply's `next_cursor`.
    cursor: Option<String>,
    /// The most entries on the page, from 1 to 200. The default is 50.
    #[param(minimum = 1, maximum = 200)]
    limit: Option<usize>,
}

impl Paging {
    pub fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref().filter(|cursor| !cursor.is_empty())
    }

    pub fn limit(&self) -> Result<usize, Error> {
        Some(self.limit.unwrap_or(DEFAULT_LIMIT))
            .filter(|limit| (1..=MAX_LIMIT).contains(limit))
            .ok_or_else(|| Error::invalid(format!("`limit` must be from 1 to {MAX_LIMIT}.")))
    }
}
