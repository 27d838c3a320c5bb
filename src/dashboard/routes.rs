//! What the server answers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{DefaultBodyLimit, Query, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::timeout;

use super::access::{Access, Purpose, Refusal};
use super::{Activity, assets, health, metrics, picture};
use crate::program::Millis;
use crate::runtime::View;
use crate::runtime::control::{Command, Question, Reply};

/// However many browsers there are, the engine is asked for a view no more often than this.
const FRESH: Duration = Duration::from_millis(250);
/// An engine that gives no view in this time is stuck.
const PATIENCE: Duration = Duration::from_secs(5);
const LARGEST_BODY: usize = 1 << 20;
const NO_ANSWER: Refusal = (StatusCode::SERVICE_UNAVAILABLE, "the program does not answer");

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'",
    ),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct Site {
    pub access: Access,
    pub activity: Activity,
    title: String,
    asker: mpsc::Sender<Question>,
    latest: Mutex<Option<(Instant, Arc<View>)>>,
}

type Shared = State<Arc<Site>>;

impl Site {
    pub fn new(title: &str, access: Access, asker: mpsc::Sender<Question>) -> Self {
        let (activity, latest) = Default::default();
        Self { access, activity, title: title.into(), asker, latest }
    }

    async fn ask<T>(
        &self,
        question: impl FnOnce(oneshot::Sender<T>) -> Question,
    ) -> Result<T, Refusal> {
        let (tell, answer) = oneshot::channel();
        self.asker.send(question(tell)).await.map_err(|_| NO_ANSWER)?;
        answer.await.map_err(|_| NO_ANSWER)
    }

    async fn view(&self) -> Result<Arc<View>, Refusal> {
        let view = async {
            let mut latest = self.latest.lock().await;
            if let Some((_, view)) = latest.as_ref().filter(|(at, _)| at.elapsed() < FRESH) {
                return Ok(view.clone());
            }
            let view = Arc::new(self.ask(Question::View).await?);
            *latest = Some((Instant::now(), view.clone()));
            Ok(view)
        };
        timeout(PATIENCE, view).await.unwrap_or(Err(NO_ANSWER))
    }

    /// The next view shows what came of it.
    async fn change(
        &self,
        question: impl FnOnce(oneshot::Sender<Reply>) -> Question,
    ) -> Result<Json<Reply>, Refusal> {
        let reply = self.ask(question).await?;
        *self.latest.lock().await = None;
        Ok(Json(reply))
    }
}

pub fn router(site: Arc<Site>) -> Router {
    Router::new()
        .route("/api/view", get(view))
        .route("/api/why", get(why))
        .route("/api/command", post(command))
        .route("/api/speed", post(speed))
        .route("/metrics", get(metrics))
        .route("/health", get(health))
        .fallback(get(asset))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .layer(from_fn_with_state(site.clone(), guard))
        .with_state(site)
}

async fn guard(State(site): Shared, request: Request, next: Next) -> Response {
    let purpose = match *request.method() {
        Method::GET | Method::HEAD if assets::find(request.uri().path()).is_some() => Purpose::Open,
        Method::GET | Method::HEAD => Purpose::Read,
        _ => Purpose::Change,
    };
    let mut response = match site.access.check(request.headers(), purpose) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn asset(uri: Uri) -> Result<impl IntoResponse, StatusCode> {
    let (kind, text) = assets::find(uri.path()).ok_or(StatusCode::NOT_FOUND)?;
    Ok(([(CONTENT_TYPE, kind)], text))
}

#[derive(Deserialize)]
struct Since {
    /// The `now` of the last view that the browser has had.
    #[serde(default)]
    since: Millis,
}

async fn view(
    State(site): Shared,
    Query(Since { since }): Query<Since>,
    headers: HeaderMap,
) -> Result<Json<serde_json::Value>, Refusal> {
    let mut picture = picture::of(&*site.view().await?, since);
    picture["title"] = json!(site.title);
    picture["activity"] = json!(site.activity.newest_first());
    picture["unlocked"] = json!(site.access.has_token(&headers));
    Ok(Json(picture))
}

#[derive(Deserialize)]
struct Name {
    name: String,
}

async fn why(State(site): Shared, Query(Name { name }): Query<Name>) -> impl IntoResponse {
    site.ask(|asker| Question::Command(Command::Why { name }, asker)).await.map(Json)
}

async fn command(State(site): Shared, Json(command): Json<Command>) -> impl IntoResponse {
    site.change(|asker| Question::Command(command, asker)).await
}

async fn speed(State(site): Shared, Json(speed): Json<f64>) -> impl IntoResponse {
    site.change(|asker| Question::Speed(speed, asker)).await
}

async fn metrics(State(site): Shared) -> Result<impl IntoResponse, Refusal> {
    Ok(([(CONTENT_TYPE, metrics::MEDIA_TYPE)], metrics::encode(site.view().await?)))
}

async fn health(State(site): Shared) -> Result<impl IntoResponse, Refusal> {
    let view = site.view().await?;
    let problems = health::problems(&view);
    let (code, status) = match () {
        () if view.is_stopping => (StatusCode::SERVICE_UNAVAILABLE, "stopping"),
        () if problems.is_empty() => (StatusCode::OK, "ok"),
        () => (StatusCode::OK, "degraded"),
    };
    Ok((code, Json(json!({ "status": status, "problems": problems }))))
}
