//! A web page and a JSON API for looking into a hookwell inbox and repairing it.
//!
//! [`Ui`] is the page, and [`Access`] says who may open it. It shows what is wrong, finds events by
//! id or by text, and redrives, parks, discards, purges and pauses them. It is rendered on the
//! server, carries its own assets, and keeps no state, so any replica can answer any request.
//! [`Api`] does the same for programs, and is mounted in the same ways.
//!
//! ```
//! # mod hookwell { pub use {hookwell_inbox::Inbox, hookwell_ui as ui}; }
//! use hookwell::Inbox;
//! use hookwell::ui::{Access, AccessError, Ui};
//!
//! fn page(inbox: &Inbox, password: &str) -> Result<Ui, AccessError> {
//!     Ok(Ui::new(inbox, Access::password(password)?))
//! }
//! ```
//!
//! | Framework | Mount |
//! |---|---|
//! | axum | `router.nest_service("/admin/webhooks", ui)` |
//! | actix-web | `app.service(web::scope("/admin/webhooks").service(ui))` |
//! | hyper | [`ui.respond(request).await`](Ui::respond), with [`Ui::base_path`] |
//!
//! To use your own sign-in, see [`Access::check`] and [`Access::middleware`]. [`Ui::read_only`] and
//! [`Ui::hide_bodies`] restrict everyone, and an [`Operator`] has the same for one person. Ids,
//! types, states and stored headers always stay visible. In the API, what is hidden reads
//! `[hidden]`, and `export` is refused.
//!
//! # Using the page
//!
//! - The overview opens with the findings, each linked to its cause. A source's last delivery there
//!   is its last accepted request, so polling doesn't hide that its webhooks have stopped.
//! - The key `/` goes to the search box, which takes a whole id, or any text such as an email
//!   address.
//! - A list's address holds its filters under the names of the command's flags, so you can share
//!   it: `/events?state=dead&source=stripe&since=2h`. Times are in UTC.
//! - A search from a list keeps that list's filters. "Follow new events" keeps a list up to date,
//!   except while events are ticked.
//! - A button applies to one event, to the ticked ones, or to "All that match". For that, "Run
//!   again" needs the list of done events. Purging a ticked event erases it for every subscriber at
//!   once, while a filter by subscriber, state or error picks single copies.
//! - The page warns if a change would repeat finished work, lose unfinished work, or meet a pause.
//!   It leaves alone any event that has moved on since, and confirming twice changes nothing more.
//!
//! # Defences
//!
//! - Whoever can send a genuine event chooses some of the page's text, so all of it is escaped.
//!   Invisible characters, and those that reverse the direction of text, are spelled out. A raw
//!   body is only ever a download.
//! - The content security policy allows only the page's own style sheet and optional script, and
//!   no framing. Pages are not cached, and send no referrer to other sites.
//! - A GET changes nothing. A post is refused if its `Sec-Fetch-Site` header says that it came from
//!   another site. Browsers leave that header out over plain HTTP, and then `Origin` must match
//!   `Host`.
//!
//! # Limits
//!
//! - One change affects at most 10,000 events, the oldest first. Each subscriber's copy counts as
//!   one. If more match, the report has a button that goes on with the rest.
//! - The overview stops counting at about 10,000 events of a kind, and then shows `10,000+`. It
//!   looks for stuck lines among the oldest 2,000 failing events.
//! - A list has 50 events a page, or up to 250 with `limit=N`.
//! - A search reads bodies, newest first. Once it has run for 5 seconds and has found something, it
//!   shows its results so far and offers to go on. A source, a type or a time makes it quicker.
//! - Sources and types have no index, so a filter that few of a million events match takes a moment
//!   too, unless it also has a time or a tenant.
//! - Errors groups the newest 10,000 dead and 10,000 failing events. Audit shows the newest 200
//!   changes.
//! - An event's page shows the first 128 KiB of a text body and 16 KiB in hex. The download has all
//!   of it.

mod access;
mod api;
mod assets;
mod change;
mod event_key;
mod guard;
mod guesses;
mod html;
mod links;
mod mount;
mod pages;
mod params;
mod password;
mod problem;
mod query;
mod reply;
mod routes;
mod tokens;
mod ui;
mod visit;

pub use self::{
    access::{Access, AccessError, Can, Operator},
    api::Api,
    ui::Ui,
};
