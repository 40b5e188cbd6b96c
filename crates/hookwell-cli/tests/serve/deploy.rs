//! The set-ups in `deploy/`, and the manual's steps for backing up and restoring.

use hookwell::{inbox::State, providers};
use hookwell_tests::servers::fresh_postgres;
use sqlx::{Connection, PgConnection};

use crate::support::*;

const FILE: &str = include_str!("../../../../deploy/hookwell.toml");
const DOCKERFILE: &str = include_str!("../../../../deploy/Dockerfile");
const UNIT: &str = include_str!("../../../../deploy/hookwell.service");
const MANIFESTS: &str = include_str!("../../../../deploy/kubernetes.yaml");

fn after<'a>(file: &'a str, start: &'a str) -> impl Iterator<Item = &'a str> {
    file.lines().filter_map(move |line| line.trim().strip_prefix(start))
}

/// Runs a set-up's own command line and variables, moved to a scratch folder and to loopback.
async fn start(command_line: &str, variables: impl Iterator<Item = &str>, app: &App) -> Gateway {
    let folder = Folder::new();
    folder.write("hookwell.toml", FILE);
    let mut command = folder.command(&command_line.replace("/etc/hookwell/", ""));
    for variable in variables {
        let (name, value) = variable.split_once('=').unwrap();
        command.env(name, value.strip_prefix("/var/lib/hookwell/").unwrap_or("127.0.0.1:0"));
    }
    command.envs([("STRIPE_SECRET", SOURCE_SECRET), ("ADMIN_PASSWORD", APP_SECRET)]);
    folder.start(command.env("APP_URL", &app.url)).await
}

#[tokio::test]
async fn the_images_and_the_units_commands_serve_and_pass_the_probes() {
    let image = DOCKERFILE.lines().last().unwrap().strip_prefix("CMD ").unwrap();
    let image = serde_json::from_str::<Vec<String>>(image).unwrap().join(" ");
    let unit = after(UNIT, "ExecStart=/usr/local/bin/hookwell ").next().unwrap();
    let probes: Vec<_> = after(MANIFESTS, "path: ").collect();
    assert_eq!(probes.len(), 3);
    for (command_line, variables) in
        [(&*image, after(DOCKERFILE, "ENV ")), (unit, after(UNIT, "Environment="))]
    {
        let app = App::start();
        let mut gateway = start(command_line, variables, &app).await;
        let admin = gateway.announced("admin on ").await;
        for path in &probes {
            // A probe addresses the pod, and has no password.
            let probe =
                client().get(format!("http://{admin}{path}")).header("host", "10.0.0.7:8081");
            assert_eq!(probe.send().await.unwrap().status(), 200, "{path}");
        }
        gateway.deliver(["evt_1"]).await;
        assert!(app.until_got(1).await[0].is_signed(providers::standard(), APP_SECRET));
        gateway.stop().await;
    }
}

#[tokio::test]
async fn a_restored_backup_sends_what_was_unfinished_with_its_old_id() {
    let app = App::start();
    let folder = Folder::new();
    // A copy that is running at the backup waits out its lease.
    let gateway = folder.serve(&format!("lease = '5s'\n{}", stripe_to(&app))).await;
    gateway.deliver(["finished"]).await;
    gateway.until_state(State::Done, 1).await;
    app.reply_with(503);
    gateway.deliver(["unfinished"]).await;
    let first_try = app.until_got(2).await.remove(1);
    assert_eq!(folder.run("inbox --database hookwell.db backup monday.db").await.status, 0);
    gateway.stop().await;

    let (app, restored) = (App::start(), Folder::new());
    std::fs::copy(folder.path("monday.db"), restored.path("hookwell.db")).unwrap();
    let gateway = restored.serve(&stripe_to(&app)).await;
    gateway.deliver(["finished"]).await;
    gateway.until_state(State::Done, 2).await;
    assert_eq!(app.accepted(), ["unfinished"]);
    assert_eq!(app.got()[0].header("webhook-id"), first_try.header("webhook-id"));
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn pool_size_is_the_most_connections() {
    // The least, and more than the default.
    for size in [2, 12] {
        let (app, url) = (App::start(), fresh_postgres().await);
        let top = format!("database = '{url}'\npool_size = {size}\nadmin.listen = '127.0.0.1:0'\n");
        let mut gateway = Gateway::start(&(top + &stripe_to(&app))).await;
        let admin = gateway.announced("admin on ").await;
        gateway.deliver(numbered(5)).await;
        app.until_accepted(5).await;

        // Behind the lock, each request for the page keeps a connection for as long as it can get one.
        let mut connection = PgConnection::connect(&url).await.unwrap();
        sqlx::raw_sql("BEGIN; LOCK hookwell_events").execute(&mut connection).await.unwrap();
        for _ in 0..30 {
            tokio::spawn(client().get(format!("http://{admin}/events")).send());
        }
        let mut others = 0;
        until("the pool to fill", async || {
            let forget = sqlx::raw_sql("SELECT pg_stat_clear_snapshot()");
            forget.execute(&mut connection).await.unwrap();
            let count = "SELECT count(*) - 1 FROM pg_stat_activity
                WHERE datname = current_database() AND backend_type = 'client backend'";
            others = sqlx::query_scalar::<_, i64>(count).fetch_one(&mut connection).await.unwrap();
            others >= size
        })
        .await;
        assert_eq!(others, size);
    }
}
