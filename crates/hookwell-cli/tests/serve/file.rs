//! Reading the file. `--check` opens no port and makes no request.

use crate::support::*;

const GOOD: &str = r#"listen = "127.0.0.1:0"

[sources.billing]
provider = "stripe"
secrets = [{ env = "SOURCE_SECRET" }]

[destinations.app]
url = "http://app.invalid/hooks"
secrets = [{ env = "APP_SECRET" }]
"#;

async fn check(file: impl AsRef<[u8]>) -> Ran {
    let folder = Folder::new();
    folder.write("hookwell.toml", file);
    folder.write("empty.secret", " \r\n");
    folder.write("api-key.secret", "sk_live_0123456789");
    let ran = folder.run("serve --config hookwell.toml --check").await;
    assert!(!folder.path("hookwell.db").exists());
    ran
}

/// Puts each text at `line` of the good file, in place of a line with the same key, and expects
/// a message with that line and the wanted words.
async fn assert_faults(line: usize, cases: &[(&str, &str)]) {
    for (text, wanted) in cases {
        let text = text.replace("$SECRET", APP_SECRET);
        let mut lines: Vec<_> = GOOD.lines().collect();
        let key = |line: &str| line.split(' ').next().map(String::from);
        let is_replaced = lines.get(line - 1).is_some_and(|old| key(old) == key(&text));
        lines.splice(line - 1..line - 1 + usize::from(is_replaced), [text.as_str()]);
        let Ran { status, err, .. } = check(lines.join("\n")).await;
        let place = format!("hookwell.toml, line {line}: ");
        assert!(status == 2 && err.contains(&place) && err.contains(wanted), "{text}\n{err}");
    }
}

#[tokio::test]
async fn faults_at_the_top() {
    let cases = [
        ("lisen = '127.0.0.1:0'", "lisen: unknown key; did you mean `listen`?"),
        ("listen = 8080", "listen: wanted an IP address and a port"),
        ("listen = “127.0.0.1:0”", "curly quotes"),
        ("retention = 35", "retention: wanted a duration with its unit"),
        ("retention = '-1d'", "retention: wanted a duration"),
        ("retention = '1 month'", "retention: wanted a duration"),
        ("retention = 35d", "retention: "),
        ("body_retention = '36d'", "body_retention: it is longer than `retention`"),
        ("body_retention = '2d'\nretention = '1d'", "body_retention: it is longer"),
        (r#"consumer = "a\u001Fb""#, "consumer: it has a line break or a control character"),
        ("database = 'postgres://app:$SECRET@/app?host=/run'", "database: a password doesn't"),
        ("database = 'postgres:///app?password=$SECRET'", "database: a password doesn't"),
        ("lease = '0s'", "lease: wanted at least 1ms"),
        ("pool_size = 1", "pool_size: it must be at least 2"),
        ("log_format = 'xml'", "log_format: unknown; the choices are text, json"),
        ("database = 'mysql://db.invalid/app'", "database: wanted a path"),
        ("database = 'postgres://app:$SECRET@db.invalid/app'", "database: a password doesn't"),
        ("database = { env = 'UNSET_URL' }", "database: the variable UNSET_URL is not set"),
        ("database = ':memory:'", "database: a database in memory would lose"),
        ("database = 'sqlite://a?mode=memory'", "database: a database in memory would lose"),
        ("limits = { connections = 0 }", "limits.connections: wanted a number from 1"),
        ("admin = { listen = '0.0.0.0:0' }", "admin.password: required off loopback"),
        ("admin = { listen = '127.0.0.1:0', password = '$SECRET' }", "admin.password: a secret"),
    ];
    assert_faults(1, &cases).await;
}

#[tokio::test]
async fn faults_of_a_source() {
    assert_faults(
        4,
        &[("provider = 'strpie'", "provider: no preset has this name; did you mean `stripe`?")],
    )
    .await;
    let cases = [
        ("secret = '$SECRET'", "sources.billing.secret: unknown key; did you mean `secrets`?"),
        ("secrets = []", "sources.billing.secrets: the list is empty"),
        ("secrets = ['$SECRET']", "secrets[0]: a secret doesn't belong in this file"),
        ("secrets = '$SECRET'", "secrets: a secret doesn't belong in this file"),
        ("secrets = [$SECRET]", "secrets: "),
        ("secrets = [{ env = '$SECRET' }]", "secrets[0]: the variable is not set"),
        ("secrets = [{ file = '$SECRET' }]", "secrets[0]: the file can't be read"),
        (
            "secrets = [{ env = 'SOURCE_SECRET' }, { env = 'OLD' }]",
            "[1]: the variable OLD is not set",
        ),
        ("secrets = [{ file = 'empty.secret' }]", r#"the file "empty.secret" is empty"#),
        ("secrets = [{ file = 'api-key.secret' }]", r#"secrets[0]: the file "api-key.secret" "#),
        ("secrets = [{ env = 'A', file = 'b' }]", "secrets[0]: write {"),
        ("scheme = 'acme.toml'", "not both"),
        ("path = 'hooks'", "path: wanted a path"),
        ("path = '/hooks?a=1'", "path: wanted a path"),
        ("order = 'customer'", r#"order: wanted "none", "source" or a JSON pointer"#),
        ("order = '/a~2b'", "order: wanted"),
        ("settings = { webhook_id = 'a' }", "webhook_id"),
        ("settings = { verify_token = 'chosen' }", "verify_token: a secret doesn't belong"),
        ("settings = { api_key = 'given' }", "api_key: a secret doesn't belong"),
        ("url = 'https://me:$SECRET@hooks.invalid'", "url: a password doesn't belong"),
        ("webhooks = false", "needs `poll`"),
        ("secrets = ['$SECRET']\nwebhooks = false\npoll = {}", "without webhooks has none"),
        (
            "poll = { api_key.env = 'APP_SECRET', url = 'https://a:$SECRET@api.invalid' }",
            "a password",
        ),
        ("poll = { api_key.env = 'APP_SECRET', headers.'a b' = 'c' }", "not a header's name"),
        ("poll = { api_key.env = 'APP_SECRET', headers.X-Token.env = 'APP_SECRET' }", "`api_key`"),
        ("poll = { api_key.env = 'APP_SECRET', params.token = 'a' }", "token: a secret doesn't"),
        ("poll = { api_key.env = 'APP_SECRET', list = {} }", "poll.url: missing"),
        ("poll = { list.item = '/a' }", "list.item: unknown key; did you mean `items`?"),
        ("poll = { every = '1m' }", "poll.api_key: missing"),
        ("poll = { api_key = '$SECRET' }", "poll.api_key: a secret doesn't belong"),
        ("redeliver = { api_key = { env = 'APP_SECRET' } }", "sources.billing.redeliver: "),
    ];
    assert_faults(5, &cases).await;
}

#[tokio::test]
async fn faults_of_a_destination() {
    let cases = [
        ("url = 'app.invalid/hooks'", "destinations.app.url: wanted a URL"),
        ("url = 'http://me:$SECRET@app.invalid'", "url: a password doesn't belong"),
        ("url = 'http://$SECRET@app.invalid'", "url: a login doesn't belong"),
        ("sources = ['biling']", "no source is named `biling`; did you mean `billing`?"),
        ("types = ['*.paid']", "types[0]: `*` works only at the end"),
        ("types = ['a', '!charge.*']", "types[1]: a type can't be left out with `!`"),
        ("types = ['invoice.{paid,void}']", "types[0]: the only pattern is a `*` at the end"),
        ("types = ['^invoice']", "the only pattern"),
        ("types = ['invoice.pai?']", "the only pattern"),
        ("types = ['invoice.paid|invoice.void']", "the only pattern"),
        ("types = 'invoice.#'", "types: the only pattern"),
        ("types = []", "types: the list is empty"),
        ("sign_as = 'stripe'", "sign_as: unknown"),
        ("concurrency = '16'", "concurrency: wanted a whole number, and found a TOML string"),
        ("rate = 0", "rate: wanted"),
        ("rate = nan", "rate: wanted"),
        ("timeout = '30'", "timeout: wanted a duration"),
        ("retry = { atempts = 3 }", "retry.atempts: unknown key; did you mean `attempts`?"),
        ("retry = { first = '1h', longest = '1m' }", "retry.longest: it is shorter"),
        ("headers = { Authorization = 'Bearer $SECRET' }", "Authorization: a secret doesn't"),
        ("headers = { X-Auth = 'a' }", "X-Auth: a secret doesn't"),
        ("headers = { X-Functions-Key = 'a' }", "X-Functions-Key: a secret doesn't"),
        ("headers = { Token = 'a' }", "Token: a secret doesn't"),
        ("headers = { X-Note = '$SECRET' }", "X-Note: a secret doesn't"),
        ("headers = { Hookwell-Source = 'a' }", "the gateway sets this header itself"),
        (r#"headers = { X-Note = "a\nb" }"#, "X-Note: it has a line break"),
    ];
    assert_faults(8, &cases).await;
}

#[tokio::test]
async fn faults_between_tables() {
    let discord = "provider = 'discord'\nsecrets = [{ env = 'KEY' }]";
    let second = source("shop", "stripe");
    for (file, wanted) in [
        (String::new(), "sources: missing"),
        (format!("{GOOD}{second}"), "destinations.app.sources: required where there are several"),
        (format!("{GOOD}{second}path = '/billing/'"), "its `path` is that of the source billing"),
        (GOOD.replace("sources.billing", "sources.'a.b'"), "a name has up to 64"),
        (GOOD.replace("[sources.billing]", "[[sources]]"), "sources: wanted a table"),
        (format!("{GOOD}sign_as = 'none'"), r#"app.secrets: `sign_as = "none"` signs nothing"#),
        (GOOD.replace("stripe", "twilio"), "sources.billing.url: missing"),
        (GOOD.replace("secrets = [{ env = \"SOURCE_SECRET\" }]", ""), "billing.secrets: missing"),
        (GOOD.replace("secrets = [{ env = \"APP_SECRET\" }]", ""), "app.secrets: missing"),
        (format!("[sources.chat]\n{discord}"), "the variable KEY is not set"),
        (
            "[sources.a]\nprovider = 'paypal'\nsettings = { webhook_id = '1' }\n\
             [destinations.b]\nurl = 'http://app.invalid'\nsign_as = 'provider'"
                .into(),
            "destinations.b.sign_as: the provider of the source a signs with its own private key",
        ),
        ("[sources.a]\nprovider = 'paypal'".into(), "webhook_id"),
    ] {
        let Ran { status, err, .. } = check(&file).await;
        assert!(status == 2 && err.contains(wanted), "{file}\n{err}");
    }
}

/// `check` fails if the secret is in any output.
#[tokio::test]
async fn a_secret_in_place_of_any_kind_of_value_is_not_repeated() {
    let top = [
        ("listen = '$SECRET'", "listen: a secret doesn't belong"),
        ("limits = '$SECRET'", "limits: wanted a table, and found a TOML string"),
        ("limits = ['$SECRET']", "limits: wanted a table, and found a TOML array"),
        ("limits.connections = '$SECRET'", "connections: wanted a whole number"),
        ("log_format = '$SECRET'", "log_format: unknown"),
        ("grace = '$SECRET'", "grace: wanted a duration"),
        ("admin = { read_only = '$SECRET' }", "admin.read_only: wanted true or false"),
    ];
    assert_faults(1, &top).await;
    let destination = [
        ("rate = '$SECRET'", "rate: wanted a number"),
        ("headers = '$SECRET'", "headers: wanted a table"),
        ("url = ['$SECRET']", "url: wanted text in quotes"),
        ("sources = ['$SECRET']", "sources[0]: no source has this name"),
    ];
    assert_faults(8, &destination).await;
}

#[tokio::test]
async fn the_address_can_come_from_a_variable_or_the_command_line() {
    let folder = Folder::new();
    folder.write("a.toml", format!("listen.env = 'LISTEN'\n{}", source("billing", "stripe")));
    let mut command = folder.command("serve --config a.toml");
    folder.start(command.env("LISTEN", "localhost:0")).await.deliver(["evt_1"]).await;

    let ran = folder.run("serve --config a.toml --check").await;
    assert!(ran.status == 2 && ran.err.contains("listen: the variable LISTEN is not"), "{ran:?}");
    let mut command = folder.command("serve --config a.toml --listen 127.0.0.1:0");
    folder.start(&mut command).await.deliver(["evt_2"]).await;
}

#[tokio::test]
async fn a_provider_that_wants_a_reply_gets_a_warning() {
    let ran =
        check(GOOD.replace("\"stripe\"", "'twilio'\nurl = 'https://hooks.example.com'")).await;
    assert!(ran.status == 0 && ran.err.contains("warning: the source billing: twilio"), "{ran:?}");
}

#[tokio::test]
async fn a_token_in_a_written_url_gets_a_warning() {
    let ran = check(GOOD.replace("/hooks", &format!("/hooks?token={APP_SECRET}"))).await;
    assert!(ran.status == 0 && ran.err.contains("app seems to hold a token"), "{ran:?}");
}

#[tokio::test]
async fn the_file_and_its_secrets_work_however_an_editor_saved_them() {
    let saves: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{FEFF}{}\r\n", text.replace('\n', "  \r\n")).into(),
        |text| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        // Windows-1252
        |text| text.chars().map(|letter| letter as u8).collect(),
    ];
    for save in saves {
        let app = App::start();
        let folder = Folder::new();
        std::fs::create_dir(folder.path("etc")).unwrap();
        let file = stripe_to(&app).replace("env = 'SOURCE_SECRET'", "file = 'source.secret'");
        folder.write("etc/a.toml", save(&format!("# café\nlisten = '127.0.0.1:0'\n{file}")));
        folder.write("etc/source.secret", save(SOURCE_SECRET));
        let gateway = folder.start(&mut folder.command("serve --config etc/a.toml")).await;
        gateway.deliver(["evt_1"]).await;
        assert_eq!(app.until_accepted(1).await, ["evt_1"]);
        assert!(folder.path("etc/hookwell.db").exists(), "paths start from the file's folder");
    }
}

#[tokio::test]
async fn the_manuals_files_are_valid() {
    let pages = [
        include_str!("../../../../docs/gateway.md"),
        include_str!("../../../../docs/gateway-tutorial.md"),
        include_str!("../../../../docs/custom-providers.md"),
        include_str!("../../../../docs/tenants.md"),
    ];
    let blocks = pages.iter().flat_map(|page| page.split("```toml\n").skip(1));
    let files = blocks.map(|block| block.split("```").next().unwrap());
    let files: Vec<_> = files.filter(|file| file.contains("provider = ")).collect();
    assert!(files.len() >= 5);
    for file in files {
        let folder = Folder::new();
        folder.write("hookwell.toml", file);
        let mut command = folder.command("serve --config hookwell.toml --check");
        let names = |kind| file.split(kind).skip(1).map(|rest| rest.split('"').next().unwrap());
        command.envs(names("env = \"").map(|name| (name, SOURCE_SECRET)));
        command.env("CHAT_URL", "https://chat.invalid/hook");
        command.env("MASTER_KEY", "A".repeat(43) + "=");
        for name in names("file = \"") {
            folder.write(name, SOURCE_SECRET);
        }
        let ran = Ran::of(&mut command).await;
        assert_eq!(ran.status, 0, "{file}\n{ran:?}");
    }
}
