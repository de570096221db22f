//! Tests that restart, break or reconfigure the installation. They run last, one at a time.
