//! `hookwell serve`, with one destination that it posts to and one that is pulled.

mod application;
mod pullers;

use std::{fs, path::PathBuf};

use hookwell::providers;

pub(super) use self::{
    application::{Application, Mood},
    pullers::pull,
};
use super::product::{API_KEY, ATTEMPTS, Effect, Product, Release, Setup, Subscriber};
use crate::provider::Provider;

const SOURCE: &str = "billing";
const PUSHED: Subscriber = Subscriber { name: "pushed", is_transactional: false };
const PULLED: Subscriber = Subscriber { name: "pulled", is_transactional: false };
const PULL_TOKEN: &str = "the-token-of-the-pull-workers";
/// The header in which each replica tells the application its number.
const REPLICA: &str = "x-replica";

pub(super) struct Gateway<'a> {
    setup: &'a Setup,
    pub(super) application: Application,
}

impl<'a> Gateway<'a> {
    pub(super) async fn start(setup: &'a Setup) -> Self {
        let [old, new] = &setup.providers;
        let own = Provider::new(providers::standard());
        for (name, secret) in [
            ("old", old.secret()),
            ("new", new.secret()),
            ("own", own.secret()),
            ("feed", API_KEY),
            ("pull", PULL_TOKEN),
        ] {
            fs::write(setup.path(&format!("{name}.secret")), secret).unwrap();
        }
        Self { setup, application: Application::start(own.verifier()).await }
    }

    fn file(&self, replica: usize) -> PathBuf {
        self.setup.path(&format!("replica-{replica}.toml"))
    }

    /// Writes a replica's settings.
    pub(super) fn configure(&self, replica: usize, url: &str, release: Release) {
        let common = format!(
            "secrets = [{{ file = 'own.secret' }}]
             types = {:?}
             retry = {{ first = '{}ms', longest = '400ms', attempts = {ATTEMPTS} }}",
            release.types(),
            release.retry().as_millis(),
        );
        let file = format!(
            "listen = '127.0.0.1:0'
             database = {url:?}
             lease = '{lease}ms'
             [sources.{SOURCE}]
             provider = 'stripe'
             path = '/hook'
             secrets = [{{ file = 'old.secret' }}, {{ file = 'new.secret' }}]
             order = '{order}'
             [sources.{SOURCE}.poll]
             api_key = {{ file = 'feed.secret' }}
             url = '{feed}'
             since = {since:.0}
             every = '1s'
             lag = '0s'
             overlap = '2s'
             [destinations.{pushed}]
             url = '{application}'
             headers = {{ {REPLICA} = '{replica}' }}
             concurrency = {concurrency}
             {common}
             [destinations.{pulled}]
             pull = {{ token = {{ file = 'pull.secret' }} }}
             {common}",
            lease = release.lease().as_millis(),
            order = release.order(),
            feed = self.setup.feed.url(),
            since = self.setup.started_at,
            pushed = PUSHED.name,
            application = self.application.url,
            concurrency = release.concurrency(),
            pulled = PULLED.name,
        );
        fs::write(self.file(replica), file).unwrap();
    }

    /// Leaves a replica's settings as an editor does that has written only their start.
    pub(super) fn misconfigure(&self, replica: usize) {
        fs::write(self.file(replica), "listen = '127.0").unwrap();
    }
}

impl Product for Gateway<'_> {
    fn consumer(&self) -> &'static str {
        "gateway"
    }

    fn subscribers(&self) -> &[Subscriber] {
        &[PUSHED, PULLED]
    }

    fn arguments(&self, replica: usize, url: &str, release: Release) -> Vec<String> {
        self.configure(replica, url, release);
        vec!["serve".into(), "--config".into(), self.file(replica).display().to_string()]
    }

    fn effects(&self, subscriber: &str) -> Vec<Effect> {
        self.application.effects(subscriber)
    }

    fn gateway(&self) -> Option<&Gateway<'_>> {
        Some(self)
    }
}
