//! Packages and egress, against servers that the suite starts on the node. It reconfigures the release once, so
//! its tests run one at a time. Every call costs a Pod, so each call checks several things.

mod administration;
mod clients;
mod credentials;
mod downloads;
mod failures;
mod installing;
mod prepared;
mod rules;
mod support;
