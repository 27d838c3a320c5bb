use axum::Router;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::Redirect;
use axum::routing::any;
use hill::value::Value;

use super::{args, live, open, words};
use crate::servers::{free_port, run};
use crate::support::tool;

/// Starts a server, and gives its URL.
async fn serve(routes: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, routes).await });
    url
}

async fn echo(method: Method, uri: Uri, headers: HeaderMap, body: String) -> String {
    let header = |name| headers.get(name).map_or("-", |value| value.to_str().unwrap());
    format!("{method} {uri} {} {} {body}", header("content-type"), header("x-key"))
}

/// The status that curl gets.
async fn curl(url: &str, options: &[&str]) -> String {
    let mut curl = tool("curl");
    curl.args(["-s", "--noproxy", "*", "-w", "%{http_code}", url]).args(options);
    tokio::task::spawn_blocking(move || run(&mut curl)).await.unwrap()
}

#[test]
fn requests_carry_their_body_and_headers() {
    live(async {
        let (http, url) = (open("http", &[]), serve(Router::new().fallback(echo)).await);
        let key = words(["X-Key: k"]);
        let got = http.call("get", args![format!("{url}/a?b=1"), key.clone()]).await;
        assert_eq!(got, "GET /a?b=1 - k ".into());
        let posted = http.call("post", args![&*url, Value::record([("n", 1.into())]), key]).await;
        assert_eq!(posted, r#"POST / application/json k {"n":1}"#.into());
        let put = http.call("put", args![&*url, "ON", words([])]).await;
        assert_eq!(put, "PUT / text/plain; charset=utf-8 - ON".into());
        http.fails("get", args![&*url, words(["X-Key: a\r\nX-More: b"])], "line break").await;
    });
}

#[test]
fn failures_name_the_cause_and_only_the_server() {
    live(async {
        let http = open("http", &[]);
        let routes = Router::new()
            .route("/huge/s3cret", any(async || vec![b'x'; 17 << 20]))
            .fallback(async || StatusCode::SERVICE_UNAVAILABLE);
        let url = serve(routes).await.replace("//", "//me:s3cret@");
        let rude = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let rude_url = format!("http://{}/s3cret", rude.local_addr().unwrap());
        tokio::task::spawn_local(async move { rude.accept().await.unwrap().0.readable().await });
        for (url, cause, may_have_arrived) in [
            (format!("{url}/s3cret"), "503 Service Unavailable", false),
            (format!("{url}/huge/s3cret"), "16 MiB", true),
            (format!("http://127.0.0.1:{}/s3cret", free_port()), "refused", false),
            (rude_url, "GET http://127.0.0.1", true),
            ("s3cret".to_owned(), "http://", false),
        ] {
            let why = http.failure("get", args![url, words([])], cause).await;
            assert!(!why.to_string().contains("s3cret"), "{why}");
            assert_eq!(why.is_outcome_unknown(), may_have_arrived, "{why}");
        }
    });
}

#[test]
fn only_a_get_is_redirected_and_only_on_its_own_server() {
    live(async {
        let (http, other) = (open("http", &[]), serve(Router::new().fallback(echo)).await);
        let routes = Router::new()
            .route("/near", any(async || Redirect::to("/here")))
            .route("/loop", any(async || Redirect::to("/loop")))
            .route("/far", any(async move || Redirect::to(&other)))
            .fallback(echo);
        let url = serve(routes).await;
        let get = |path: &str| args![format!("{url}{path}"), words([])];
        assert_eq!(http.call("get", get("/near")).await, "GET /here - - ".into());
        http.fails("get", get("/far"), "not followed").await;
        http.fails("get", get("/loop"), "too many").await;
        http.fails("post", args![format!("{url}/near"), "x", words([])], "not followed").await;
    });
}

#[test]
#[ignore = "needs curl"]
fn webhooks_share_a_port_and_check_their_callers() {
    live(async {
        let (http, port) = (open("http", &[]), i64::from(free_port()));
        let mut bell = http.stream("webhook", args!["/bell", port, "127.0.0.1", ""]);
        let mut gate = http.stream("webhook", args!["gate", port, "127.0.0.1", "s3cret"]);
        bell.expect(&["<up>"]).await;
        let url = |path| format!("http://127.0.0.1:{port}{path}");
        let large = tempfile::NamedTempFile::new().unwrap();
        large.as_file().set_len(2 << 20).unwrap();
        let large = format!("@{}", large.path().display());
        for (path, options, status) in [
            ("/other", &["-d", "no"][..], "404"),
            ("/bell", &[], "405"),
            ("/bell", &["-d", "no", "-H", "Origin: http://page.example"], "401"),
            ("/bell", &["--data-binary", &large], "413"),
            ("/bell", &["-d", "ring"], "204"),
            ("/gate", &["-d", "no"], "401"),
            ("/gate?token=s3cre", &["-d", "no"], "401"),
            ("/gate?token=s3cret", &["-d", "open"], "204"),
        ] {
            assert_eq!(curl(&url(path), options).await, status, "{path} {options:?}");
        }
        bell.expect(&["ring"]).await;
        drop(bell);
        curl(&url("/gate"), &["-d", "shut", "-H", "Authorization: Bearer s3cret"]).await;
        gate.expect(&["<up>", "open", "shut"]).await;
    });
}

#[test]
fn a_webhook_beyond_loopback_needs_a_token() {
    live(async {
        // The port is out of range, so nothing would listen even without the check.
        let mut hook = open("http", &[]).stream("webhook", args!["/a", -1, "0.0.0.0", ""]);
        hook.expect_part("needs a `token`").await;
    });
}
