//! Makes doctests of the Rust snippets in the README and the manual.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    api: "docs/api.md",
    architecture: "docs/architecture.md",
    cli: "docs/cli.md",
    concepts: "docs/concepts.md",
    custom_providers: "docs/custom-providers.md",
    gateway: "docs/gateway.md",
    gateway_reference: "docs/gateway-reference.md",
    gateway_tutorial: "docs/gateway-tutorial.md",
    handlers: "docs/handlers.md",
    monitoring: "docs/monitoring.md",
    operating: "docs/operating.md",
    providers: "docs/providers.md",
    apple: "docs/providers/apple.md",
    braintree: "docs/providers/braintree.md",
    circle: "docs/providers/circle.md",
    clement: "docs/providers/clement.md",
    contentful: "docs/providers/contentful.md",
    convoy: "docs/providers/convoy.md",
    ebay: "docs/providers/ebay.md",
    eventgrid: "docs/providers/eventgrid.md",
    github: "docs/providers/github.md",
    grafana: "docs/providers/grafana.md",
    hookdeck: "docs/providers/hookdeck.md",
    notion: "docs/providers/notion.md",
    paypal: "docs/providers/paypal.md",
    plaid: "docs/providers/plaid.md",
    published_keys: "docs/providers/published-keys.md",
    pubsub: "docs/providers/pubsub.md",
    slack: "docs/providers/slack.md",
    sns: "docs/providers/sns.md",
    wise: "docs/providers/wise.md",
    xero: "docs/providers/xero.md",
    receiving: "docs/receiving.md",
    recovery: "docs/recovery.md",
    security: "docs/security.md",
    stores: "docs/stores.md",
    tenants: "docs/tenants.md",
    tutorial: "docs/tutorial.md",
}
