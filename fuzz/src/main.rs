//! All fuzz targets in one program, which is linked only once. `FUZZ_TARGET` names the one to run.
#![no_main]

mod input;
mod presets;
mod scratch;
mod targets;

// No public call reaches these parsers without a socket or a process.
#[allow(dead_code)]
#[path = "../../crates/hookwell-cli/src/capture.rs"]
mod capture;
#[path = "../../crates/hookwell-cli/src/har.rs"]
mod har;
#[path = "../../crates/hookwell-reconcile/src/list/parse.rs"]
mod list_page;
#[allow(dead_code, unexpected_cfgs)]
#[path = "../../crates/hookwell-redis/src/url.rs"]
mod redis_url;

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    targets::by_name(&name).expect("FUZZ_TARGET names a target")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
