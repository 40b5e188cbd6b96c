//! Makes doctests of the Rust snippets in the README and the manual.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    architecture: "docs/architecture.md",
    cli: "docs/cli.md",
    custom_providers: "docs/custom-providers.md",
    guarantees: "docs/guarantees.md",
    migrating: "docs/migrating.md",
    modes: "docs/modes.md",
    operating: "docs/operating.md",
    providers: "docs/providers.md",
    reconciling: "docs/reconciling.md",
    security: "docs/security.md",
    stores: "docs/stores.md",
    testing: "docs/testing.md",
}
