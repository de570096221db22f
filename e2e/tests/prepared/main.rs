//! Pods that are prepared for a conversation. Each test shows that its calls really ran in one.

mod files;
mod libraries;
mod lifecycle;
mod support;
